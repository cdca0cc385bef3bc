#include "model/cgroup_path.h"

#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define STATIC_POD_UID_SIZE 32

bool is_container_id(const char *text)
{
    return strspn(text, HEX_DIGITS) == CONTAINER_ID_DIGITS && !text[CONTAINER_ID_DIGITS];
}

/* Docker, containerd, CRI-O and Podman all put the id in a folder's name; LXC and nspawn put a name,
 * which systemd follows with a suffix such as .scope. conmon is a container's monitor and qemu a virtual
 * machine, so their folders do not count. */
char *cgroup_folder_container(const char *folder)
{
    static const char *const prefixes[] = {"lxc.payload.", "systemd-nspawn@", "machine-"};

    for (const char *next = folder; *next && !strstr(folder, "conmon"); next++) {
        size_t digits = strspn(next, HEX_DIGITS);

        if (digits == CONTAINER_ID_DIGITS)
            return xstrndup(next, digits);
        next += digits > 0 ? digits - 1 : 0;
    }
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        const char *name = text_after(folder, prefixes[i]);

        if (name && !text_ends_with(name, ".slice") && !text_after(name, "qemu"))
            return xstrndup(name, i == 0 || !strchr(name, '.') ? strlen(name)
                                                               : (size_t)(strrchr(name, '.') - name));
    }
    return NULL;
}

/* The folder is podUID, or kubepods-CLASS-podUID.slice with underscores for the UID's dashes. */
static bool read_pod_uid(const char *folder, char uid[static POD_UID_SIZE + 1])
{
    const char *in_slice = strstr(folder, "-pod");
    const char *start = in_slice ? in_slice + strlen("-pod") : text_after(folder, "pod");
    size_t length = start ? strspn(start, HEX_DIGITS "-_") : 0;

    if ((length != POD_UID_SIZE && length != STATIC_POD_UID_SIZE) ||
        !text_equal(start + length, in_slice ? ".slice" : ""))
        return false;
    text_copy(uid, length + 1, start);
    for (char *next = uid; (next = strchr(next, '_'));)
        *next = '-';
    return true;
}

/* The outermost counts, since a container may make cgroups of any name below its own. */
bool cgroup_path_find_pod(const char *path, struct pod_place *ret)
{
    AUTO_FREE char *copy = xstrdup(strstr(path, "kubepods") ?: "");

    *ret = (struct pod_place){0};
    for (char *rest = copy, *folder; (folder = strsep(&rest, "/"));) {
        if (!read_pod_uid(folder, ret->uid))
            continue;

        AUTO_FREE char *container = cgroup_folder_container(strsep(&rest, "/") ?: "");
        if (container && is_container_id(container))
            text_copy(ret->container_id, sizeof(ret->container_id), container);
        return true;
    }
    return false;
}
