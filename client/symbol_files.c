#include "client/symbol_files.h"

#include <fcntl.h>
#include <fts.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/reader.h"
#include "base/text.h"

DEFINE_CLEANUP(Elf *, elf_end)
DEFINE_CLEANUP(FTS *, fts_close)

static void read_build_id(Elf_Data *notes, struct symbol_file *file)
{
    size_t name, value;
    GElf_Nhdr note;

    for (size_t next = 0; notes && (next = gelf_getnote(notes, next, &note, &name, &value)) > 0;)
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
            memcmp((const char *)notes->d_buf + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0)
            format_hex(file->build_id, (const char *)notes->d_buf + value,
                       MIN(note.n_descsz, LONGEST_BUILD_ID));
}

/* A relative name counts from where the file really is. */
static void read_shared_link(const Elf_Data *data, struct symbol_file *file)
{
    struct reader link = data && data->d_buf ? reader_of(data->d_buf, data->d_size) : (struct reader){0};
    const char *name = reader_string(&link);
    struct reader id = reader_slice(&link, MIN(reader_left(&link), LONGEST_BUILD_ID));
    AUTO_FREE char *real = realpath(file->path, NULL);

    if (link.failed || id.size == 0 || !real || file->shared_path)
        return;
    format_hex(file->shared_id, id.data, id.size);
    file->shared_path =
        xasprintf("%.*s%s", name[0] == '/' ? 0 : (int)(text_base_name(real) - real), real, name);
}

static void read_sections(Elf *elf, struct symbol_file *file)
{
    size_t names;
    GElf_Shdr header;

    if (elf_getshdrstrndx(elf, &names) < 0)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (!name || header.sh_type == SHT_NOBITS)
            continue;
        if (header.sh_type == SHT_NOTE)
            read_build_id(elf_getdata(section, NULL), file);
        else if (text_equal(name, ".gnu_debugaltlink"))
            read_shared_link(elf_getdata(section, NULL), file);
        else if (text_equal(name, ".debug_info") || text_equal(name, ".zdebug_info"))
            file->worth = 2;
        else if (header.sh_type == SHT_SYMTAB)
            file->worth = MAX(file->worth, 1);
    }
}

/* For a binary whose section headers were stripped too. */
static void read_segments(Elf *elf, struct symbol_file *file)
{
    GElf_Phdr header;

    for (int i = 0; i <= UINT8_MAX && gelf_getphdr(elf, i, &header); i++)
        if (header.p_type == PT_NOTE)
            read_build_id(elf_getdata_rawchunk(elf, (int64_t)header.p_offset, header.p_filesz,
                                               header.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR),
                          file);
}

/* Fails with -ENOEXEC for a file that is of no use. */
static int add_file(symbol_files *files, const char *path, bool is_given, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(error, -EIO, "cannot read %s: %m", path);
    elf_version(EV_CURRENT);

    CLEANUP(elf_endp) Elf *elf = S_ISREG(status.st_mode) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    if (elf_kind(elf) != ELF_K_ELF)
        return error_set(error, -ENOEXEC,
                         "%s is not an ELF file; unpack a package first, as with dpkg-deb -x", path);

    struct symbol_file file = {xstrdup(path), (uint64_t)status.st_size, .is_given = is_given};
    read_sections(elf, &file);
    if (!*file.build_id && !elf_nextscn(elf, NULL))
        read_segments(elf, &file);
    if (*file.build_id) {
        vector_push(files, file);
        return 0;
    }
    free(file.path);
    free(file.shared_path);
    return error_set(error, -ENOEXEC,
                     "%s has no build ID, or is cut short, so nothing shows which program it belongs to",
                     path);
}

static int add_folder(symbol_files *files, const char *path, struct error *error)
{
    CLEANUP(fts_closep)
    FTS *tree =
        fts_open((char *const[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    struct stat status;

    if (!tree)
        return error_set(error, -EIO, "cannot read %s: %m", path);
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        bool is_file =
            entry->fts_info == FTS_F ||
            (entry->fts_info == FTS_SL && stat(entry->fts_path, &status) == 0 && S_ISREG(status.st_mode));

        if (entry->fts_errno != 0 && entry->fts_level == FTS_ROOTLEVEL)
            return error_set(error, -EIO, "cannot read %s: %s", path, strerror(entry->fts_errno));
        if (entry->fts_errno != 0)
            log_warning("cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
        else if (is_file && add_file(files, entry->fts_path, false, error) == -EIO)
            log_warning("%s", error->message);
    }
    return 0;
}

int symbol_files_add(symbol_files *files, const char *path, struct error *error)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? add_folder(files, path, error)
                                                               : add_file(files, path, true, error);
}

const struct symbol_file *symbol_files_best(const symbol_files *files, const char *build_id)
{
    const struct symbol_file *best = NULL;

    VECTOR_FOREACH(file, files)
        if (text_equal(file->build_id, build_id) && (!best || file->worth > best->worth))
            best = file;
    return best;
}

void symbol_files_free(symbol_files *files)
{
    VECTOR_FOREACH(file, files) {
        free(file->path);
        free(file->shared_path);
    }
    vector_free(files);
}
