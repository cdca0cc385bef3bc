/** Spends the milliseconds that it is given in main -> first -> second -> third -> fourth. Each of those calls only
 * the next, and all are so short that many samples find them entering or leaving their frames. */
public class Relay {
    interface Leg {
        int fourth(int state);
    }

    static class Adding implements Leg {
        public int fourth(int state) { return state + 7; }
    }

    static class Squaring implements Leg {
        public int fourth(int state) {
            for (int step = 0; step < 20; step++)
                state = state * state + step;
            return state;
        }
    }

    static class Timing implements Leg {
        public int fourth(int state) { return state + (int) System.nanoTime(); }
    }

    static int third(Leg leg, int state) { return leg.fourth(state) + 1; }

    static int second(Leg leg, int state) { return third(leg, state) + 1; }

    static int first(Leg[] legs, int state) {
        for (int round = 0; round < 1000; round++)
            state = second(legs[round % 3], state);
        return state;
    }

    public static void main(String[] arguments) {
        Leg[] legs = {new Adding(), new Squaring(), new Timing()};
        var threads = java.lang.management.ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1000000;
        while (threads.getCurrentThreadCpuTime() < end)
            for (int round = 0; round < 100; round++)
                first(legs, round);
    }
}
