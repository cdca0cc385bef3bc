// Spends its time in OuterLoop -> InnerLoop.
using System.Diagnostics;
using System.Runtime.CompilerServices;

static class Spinner
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int InnerLoop(int state)
    {
        for (int step = 0; step < 1000000; step++)
            state = state * 31 + step;
        return state;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void OuterLoop()
    {
        for (int state = 1; Process.GetCurrentProcess().UserProcessorTime.TotalMilliseconds < 1000;)
            state = InnerLoop(state);
    }

    static void Main() => OuterLoop();
}
