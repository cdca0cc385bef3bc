/* The native method of Shop.java, which calls back into it; and an agent that makes the JVM lie. */
#include <dlfcn.h>
#include <jni.h>
#include <stdint.h>
#include <string.h>

struct field {
    const char *type, *name, *value_type;
    uint64_t is_static, offset, address;
};

/* Gives each field of one type the offset of the next, in the table that the JVM has for debuggers. */
JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *type, void *reserved)
{
    (void)vm;
    (void)reserved;
    for (struct field *field = *(struct field **)dlsym(RTLD_DEFAULT, "gHotSpotVMStructs"); field->type;
         field++)
        if (strcmp(field->type, type) == 0)
            field->offset = field[1].offset;
    return JNI_OK;
}

__attribute__((noinline)) static void call_back(JNIEnv *env, jclass class, jint turns)
{
    (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "checkout", "(I)V"),
                                 turns);
    (*env)->ExceptionCheck(env);
}

JNIEXPORT void Java_com_shop_Shop_throughC(JNIEnv *env, jclass class, jint turns)
{
    call_back(env, class, turns);
    (*env)->ExceptionCheck(env);
}
