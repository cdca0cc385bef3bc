/* Steps through the frames of a JVM's interpreter, compiled methods and stubs, on x86-64. */
#pragma once

#include "runtime/hotspot/blobs.h"
#include "unwind/walk.h"

enum frame_kind {
    FRAME_OTHER, /* native code, or none: the sample's leaf comes next */
    FRAME_JAVA,
    FRAME_STUB,
    FRAME_DEOPTIMISING, /* a stub that is rebuilding the frames of its callers */
    FRAME_GAP,          /* where the callers of a virtual thread are in the heap */
};

struct java_frame {
    enum frame_kind kind;
    const struct site *site; /* of FRAME_JAVA; NULL if that is not proven */
    const char *name;        /* of any other kind */
    bool is_approximate;     /* the site is only the nearest that the compiler noted */
    bool is_unproven;        /* it may have been other code, so the step is only a guess */
};

/* Whether the frame that the walk is at is the JVM's. */
bool java_frame_is_at(const struct jvm *jvm, const struct walk *walk);

/* Describes that frame, and makes the walk's registers those of its caller, or returns why it cannot. */
enum problem java_frame_step(struct jvm *jvm, struct walk *walk, enum frame_kind callee,
                             struct java_frame *ret);
