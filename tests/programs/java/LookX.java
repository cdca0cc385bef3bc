/* Churn loads this under many names. Its outer methods stay interpreted for a while, and the inner one is compiled. */
public class LookX implements Runnable {
    public static long sink;

    static long inner(long value) {
        for (int i = 0; i < 400; i++)
            value = value * 31 + (value >> 7);
        return value;
    }

    static void outer() {
        for (int i = 0; i < 2000; i++)
            sink = inner(sink + i);
    }

    public void run() {
        outer();
    }
}
