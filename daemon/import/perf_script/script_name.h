/* The names of functions in perf's text, which are as far demangled as that build of perf could. */
#pragma once

/* The name that the same symbol gets in a binary, to be freed; or NULL if it is not mangled. */
char *script_name_demangle(const char *name);
