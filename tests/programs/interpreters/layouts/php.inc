#include <php.h>

#include <Zend/zend_generators.h>

#include "compare.h"

int main(void)
{
    const struct php_layout *row = &interpreter_layout_find(INTERPRETER_PHP, VERSION)->php;

    OFFSET(row->top_frame, zend_executor_globals, current_execute_data);
    OFFSET(row->function_opcode_count, zend_op_array, last);
    OFFSET(row->function_opcodes, zend_op_array, opcodes);
    OFFSET(row->function_file, zend_op_array, filename);
    OFFSET(OUR_CALL_OPCODE, zend_execute_data, opline);
    OFFSET(OUR_CALL_GENERATOR, zend_execute_data, return_value);
    OFFSET(OUR_CALL_FUNCTION, zend_execute_data, func);
    OFFSET(OUR_CALL_THIS, zend_execute_data, This);
    OFFSET(OUR_CALL_FLAGS, zend_execute_data, This.u1.type_info);
    OFFSET(OUR_CALL_PREVIOUS, zend_execute_data, prev_execute_data);
    COMPARE_WITH(OUR_CALL_BEGINS_RUN, ZEND_CALL_TOP);
    COMPARE_WITH(OUR_PHP_OBJECT, IS_OBJECT);
    OFFSET(OUR_FUNCTION_NAME, zend_function, common.function_name);
    OFFSET(OUR_FUNCTION_CLASS, zend_function, common.scope);
    COMPARE_WITH(OUR_FUNCTION_INTERNAL, ZEND_INTERNAL_FUNCTION);
    COMPARE_WITH(OUR_FUNCTION_USER, ZEND_USER_FUNCTION);
    COMPARE_WITH(OUR_FUNCTION_EVAL, ZEND_EVAL_CODE);
    OFFSET(OUR_CLASS_NAME, zend_class_entry, name);
    OFFSET(OUR_PHP_STRING_LENGTH, zend_string, len);
    OFFSET(OUR_PHP_STRING_TEXT, zend_string, val);
    COMPARE_WITH(OUR_OPCODE_SIZE, sizeof(zend_op));
    OFFSET(OUR_OPCODE_LINE, zend_op, lineno);
    OFFSET(OUR_GENERATOR_CALL, zend_generator, execute_data);
    OFFSET(OUR_GENERATOR_WAITER_COUNT, zend_generator, node.children);
    OFFSET(OUR_GENERATOR_WAITER, zend_generator, node.child.single);
    OFFSET(OUR_GENERATOR_PLACEHOLDER, zend_generator, execute_fake);
    return 0;
}
