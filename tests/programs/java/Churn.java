import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.SynchronousQueue;

/* Churn classes|code MILLISECONDS TURNS: runs classes that differ only in their names, each for a moment, and
 * forces a collection after that many. Thread look-N runs only classes named LookN, so any other name in its
 * samples is wrong. With code, the classes stay loaded, and only a small code cache makes the JVM reuse anything. */
public class Churn {
    static final int THREADS = 8;
    static final List<Object> kept = new ArrayList<>();
    static volatile long sink;

    static class Loader extends ClassLoader {
        Runnable create(String template, int number) throws Exception {
            byte[] bytes = template.replace("LookX", "Look" + number).getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static void serve(SynchronousQueue<Runnable> tasks, SynchronousQueue<Long> times) {
        try {
            while (true) {
                long start = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
                tasks.take().run();
                times.put(ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - start);
            }
        } catch (InterruptedException error) {
            throw new RuntimeException(error);
        }
    }

    public static void main(String[] arguments) throws Exception {
        String template = new String(Churn.class.getResourceAsStream("LookX.class").readAllBytes(),
                                     StandardCharsets.ISO_8859_1);
        List<SynchronousQueue<Runnable>> queues = new ArrayList<>();
        SynchronousQueue<Long> times = new SynchronousQueue<>();
        Random random = new Random(1);
        int turns = Integer.parseInt(arguments[2]);

        for (int number = 0; number < THREADS; number++) {
            SynchronousQueue<Runnable> tasks = new SynchronousQueue<>();
            Thread thread = new Thread(() -> serve(tasks, times), "look-" + number);

            queues.add(tasks);
            thread.setDaemon(true);
            thread.start();
        }
        for (long used = 0, turn = 1; used < Long.parseLong(arguments[1]) * 1000000; turn++) {
            int number = random.nextInt(THREADS);
            Loader loader = new Loader();

            if (arguments[0].equals("code"))
                kept.add(loader);
            queues.get(number).put(loader.create(template, number));
            used += times.take();
            if (turn % turns == 0)
                System.gc();
        }
        System.out.println("unloaded " + ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
