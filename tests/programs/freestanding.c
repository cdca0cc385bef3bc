/* A library that builds for any processor, and calls three functions of another. */
void first(char *room);
void second(void);
void third(void);
void call_all(unsigned size);

void call_all(unsigned size)
{
    first(__builtin_alloca(size));
    second();
    third();
}
