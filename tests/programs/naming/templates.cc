/* A template inlined into a method of a local class, whose DIE gcc puts inside that of main(). */
namespace shapes
{
template <typename T> struct Box {
    __attribute__((always_inline)) void touch(T) const
    {
        __asm__ volatile("movl $0x5eed0001, %%eax" ::: "eax"); /* mark: touch */
    }
};
} // namespace shapes

int main(int argc, char **)
{
    struct Local {
        __attribute__((noinline)) static void run(long value)
        {
            shapes::Box<long>().touch(value); /* mark: run */
        }
    };

    Local::run(argc);
    return 0;
}
