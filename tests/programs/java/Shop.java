package com.shop;

import java.lang.StackWalker.Option;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Collectors;
import javax.tools.ToolProvider;

/* Shop SCENE MILLISECONDS TRACE [wait]: spends that much CPU time in spin(), and writes the JVM's own account of
 * the calls that lead there to the file TRACE, innermost first. */
public class Shop {
    static Path tracePath;
    static long milliseconds;
    static volatile long sink;
    static boolean isTraced;

    static void writeTrace() {
        List<String> calls = StackWalker.getInstance(Option.SHOW_HIDDEN_FRAMES).walk(frames -> frames.skip(2)
            .map(frame -> frame.getClassName() + " " + frame.getMethodName() + " " + frame.getFileName() + " "
                 + Math.max(frame.getLineNumber(), 0)).collect(Collectors.toList()));
        try {
            Files.write(tracePath, calls);
        } catch (java.io.IOException error) {
            throw new RuntimeException(error);
        }
    }

    static void spin(int turns) {
        if (!isTraced && turns > 1) {
            isTraced = true;
            writeTrace();
        }
        long value = sink;
        for (long i = 0; i < turns; i++)
            value = value * 31 + (value >> 7);
        sink = value;
    }

    static void price(int turns) {
        spin(turns);
    }

    static void total(int turns) {
        price(turns);
    }

    public static void checkout(int turns) {
        total(turns);
    }

    static long used() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1000000;
    }

    interface Work {
        void run(int turns) throws Exception;
    }

    /* Short turns first, so that the chain is compiled and inlined. */
    static void repeat(Work work) throws Exception {
        long end = used() + milliseconds;
        for (int i = 0; i < 30000 || i % 8 != 0 || used() < end; i++)
            work.run(i < 30000 ? 1 : 1000000);
    }

    static native void throughC(int turns);

    static class Tax {
        int rate() {
            return 1;
        }
    }

    /* Loading this voids the compiled code that counted on Tax having no subclass. */
    static class Luxury extends Tax {
        int rate() {
            return 2;
        }
    }

    static Tax tax = new Tax();

    static void loadAndSpin(boolean isLast) throws Exception {
        if (!isLast)
            return;
        tax = (Tax) Class.forName("com.shop.Shop$Luxury").getDeclaredConstructor().newInstance();
        for (long end = used() + milliseconds; used() < end;)
            checkout(5000000);
    }

    static int inlinedVictim(boolean isLast) throws Exception {
        int rate = tax.rate();
        loadAndSpin(isLast);
        return rate + tax.rate();
    }

    static int victim(boolean isLast) throws Exception {
        int rate = tax.rate();
        rate += inlinedVictim(isLast);
        return rate;
    }

    static void afterYield(int depth) {
        if (depth > 0) {
            afterYield(depth - 1);
            return;
        }
        Thread.yield();
        for (int i = 0; i < milliseconds / 5; i++)
            checkout(5000000);
    }

    static void runVirtual(Runnable task) throws Exception {
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
    }

    static int fourth(int value) {
        return value * 3 + 1;
    }

    static int third(int value) {
        return fourth(value) + 1;
    }

    static int second(int value) {
        return third(value) ^ 5;
    }

    static int first(int value) {
        return second(value) - 7;
    }

    static void callOften() {
        int sum = 0;
        for (int i = 0; i < 1000000; i++)
            sum += first(i);
        sink = sum;
    }

    static final Object monitor = new Object();
    static final ReentrantLock lock = new ReentrantLock();

    static void enterMonitor() {
        synchronized (monitor) { // mark: monitor
            sink++;
        }
    }

    static void takeLock() {
        lock.lock(); // mark: lock
        lock.unlock();
    }

    static void holdUp(Thread waiter, Thread.State state) throws Exception {
        waiter.start();
        while (waiter.getState() != state)
            Thread.sleep(1);
        Thread.sleep(milliseconds);
    }

    static void contend() throws Exception {
        Thread entering = new Thread(Shop::enterMonitor), taking = new Thread(Shop::takeLock);

        synchronized (monitor) {
            holdUp(entering, Thread.State.BLOCKED);
        }
        lock.lock();
        holdUp(taking, Thread.State.WAITING);
        lock.unlock();
        entering.join();
        taking.join();
    }

    static void descend(int depth) throws Exception {
        if (depth > 0)
            descend(depth - 1);
        else
            repeat(Shop::checkout);
    }

    static void play(String scene) throws Exception {
        java.lang.reflect.Method checkout = Shop.class.getMethod("checkout", int.class);

        switch (scene) {
        case "plain":
            repeat(Shop::checkout);
            break;
        case "deep":
            descend(18);
            break;
        case "library":
            repeat(turns -> List.of(turns).stream().map(each -> each).forEach(Shop::checkout));
            break;
        case "reflection":
            repeat(turns -> checkout.invoke(null, turns));
            break;
        case "jni":
            System.loadLibrary("shop");
            repeat(Shop::throughC);
            break;
        case "deoptimised":
            for (int i = 0; i <= 200000; i++)
                victim((i + 1) / 200001 > 0);
            break;
        case "virtual":
            runVirtual(() -> afterYield(100));
            break;
        case "calls":
            for (long end = used() + milliseconds; used() < end;)
                callOften();
            break;
        case "locks":
            contend();
            break;
        case "compiler": /* which has compiled the sources in the next argument before it waited */
            break;
        default:
            throw new IllegalArgumentException(scene);
        }
    }

    /* With wait, it says that it is ready, and goes on at the end of its input. It does not exit at once, since a
     * JVM takes what names its last samples with it. */
    public static void main(String[] arguments) throws Exception {
        milliseconds = Long.parseLong(arguments[1]);
        tracePath = Path.of(arguments[2]);
        used();
        if (arguments[0].equals("compiler"))
            ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments[3]);
        if (arguments[arguments.length - 1].equals("wait")) {
            System.out.println("ready");
            System.in.readAllBytes();
        }
        play(arguments[0]);
        Thread.sleep(150);
    }
}
