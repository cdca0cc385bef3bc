import java.lang.management.ManagementFactory;

/** Spends its time in spin -> outerLoop -> innerLoop, says "ready", and does so again after the end of stdin. */
public class Spinner {
    static int innerLoop(int state) {
        for (int step = 0; step < 100000; step++)
            state = state * state + step;
        return state;
    }

    static int outerLoop(int state) {
        for (int round = 0; round < 10; round++)
            state = innerLoop(state);
        return state;
    }

    static void spin() {
        var threads = ManagementFactory.getThreadMXBean();
        for (long end = threads.getCurrentThreadCpuTime() + 1000000000L; threads.getCurrentThreadCpuTime() < end;)
            outerLoop(3);
    }

    public static void main(String[] arguments) throws Exception {
        spin();
        System.out.println("ready");
        System.in.read();
        spin();
    }
}
