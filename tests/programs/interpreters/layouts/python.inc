#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "compare.h"

static unsigned state_with(PyASCIIObject string)
{
    unsigned state;

    memcpy(&state, &string.state, sizeof(state));
    return state;
}

int main(void)
{
    const struct python_layout *row = &interpreter_layout_find(INTERPRETER_PYTHON, VERSION)->python;

    OFFSET(row->object_type, PyObject, ob_type);
    OFFSET(row->object_type + OUR_OBJECT_LENGTH, PyBytesObject, ob_base.ob_size);
    OFFSET(row->object_type + OUR_OBJECT_LENGTH, PyASCIIObject, length);
    OFFSET(row->object_type + OUR_TYPE_OBJECT_SIZE, PyTypeObject, tp_basicsize);
    OFFSET(row->object_type + OUR_STRING_STATE, PyASCIIObject, state);
    OFFSET(row->object_type + OUR_BYTES_DATA, PyBytesObject, ob_sval);
    COMPARE_WITH(row->ascii_text, sizeof(PyASCIIObject));
    COMPARE_WITH(row->wide_text, sizeof(PyCompactUnicodeObject));
    COMPARE_WITH(1 << row->width_shift, state_with((PyASCIIObject){.state.kind = 1}));
    COMPARE_WITH(OUR_STRING_COMPACT << row->width_shift, state_with((PyASCIIObject){.state.compact = 1}));
    COMPARE_WITH(OUR_STRING_ASCII << row->width_shift, state_with((PyASCIIObject){.state.ascii = 1}));
    OFFSET(row->thread_id, PyThreadState, thread_id);
    OFFSET(row->code_file, PyCodeObject, co_filename);
    OFFSET(row->code_first_line, PyCodeObject, co_firstlineno);

#if PY_MINOR_VERSION >= 10
    OFFSET(row->code_lines, PyCodeObject, co_linetable);
#else
    OFFSET(row->code_lines, PyCodeObject, co_lnotab);
#endif

#if PY_MINOR_VERSION >= 11
    OFFSET(row->code_name, PyCodeObject, co_qualname);
    OFFSET(row->code_size, PyCodeObject, co_code_adaptive);
    OFFSET(row->frame_previous, _PyInterpreterFrame, previous);
#else
    OFFSET(row->code_name, PyCodeObject, co_name);
    COMPARE_WITH(row->code_size, sizeof(PyCodeObject));
    OFFSET(row->top_frame, PyThreadState, frame);
    OFFSET(row->frame_previous, PyFrameObject, f_back);
    OFFSET(row->frame_code, PyFrameObject, f_code);
    OFFSET(row->frame_position, PyFrameObject, f_lasti);
#endif

#if PY_MINOR_VERSION >= 13
    OFFSET(row->top_frame, PyThreadState, current_frame);
    OFFSET(row->frame_code, _PyInterpreterFrame, f_executable);
    OFFSET(row->frame_position, _PyInterpreterFrame, instr_ptr);
#elif PY_MINOR_VERSION >= 11
    OFFSET(row->thread_cframe, PyThreadState, cframe);
    OFFSET(row->top_frame, _PyCFrame, current_frame);
    OFFSET(row->frame_code, _PyInterpreterFrame, f_code);
    OFFSET(row->frame_position, _PyInterpreterFrame, prev_instr);
#endif

#if PY_MINOR_VERSION >= 12
    OFFSET(row->code_version, PyCodeObject, co_version);
    OFFSET(row->frame_owner, _PyInterpreterFrame, owner);
    COMPARE_WITH(OUR_OWNED_BY_INTERPRETER, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#elif PY_MINOR_VERSION == 11
    OFFSET(OUR_CFRAME_PREVIOUS, _PyCFrame, previous);
#endif

#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    OFFSET(row->frame_copy_index, _PyInterpreterFrame, tlbc_index);
    OFFSET(row->code_copies, PyCodeObject, co_tlbc);
#endif
    return 0;
}
