/* The files of client/web/ that make up the page of `perfconvctl ui`. They hold no data. */
#pragma once

struct ui_file {
    const char *path, *content_type, *text;
};

/* NULL if there is none. */
const struct ui_file *ui_file_find(const char *path);
