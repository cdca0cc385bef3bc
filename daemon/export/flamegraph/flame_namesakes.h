/* Tells apart the functions of scripts that agree in their name and in the base name of their file. */
#pragma once

#include "export/flamegraph/flame_tree.h"

/* Renames such frames from `get (views.py)` to `get (blog/views.py)`: each gets its path, without the first
 * folders that all its namesakes share. */
void flame_rename_namesakes(struct flame_tree *tree);
