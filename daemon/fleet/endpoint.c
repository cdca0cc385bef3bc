#include "fleet/endpoint.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_SECRET_SIZE (8 * KIB)
#define MAX_CERTIFICATES_SIZE MIB

int endpoint_read_secret(const char *path, char **ret, struct error *error)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    int r = file_read_path(path, MAX_SECRET_SIZE, &contents);

    if (r < 0)
        return error_set(error, -EINVAL, "cannot read the credentials in %s: %s", path,
                         r == -E2BIG ? "it is larger than 8 KiB" : strerror(-r));
    while (contents.size > 0 && strchr("\r\n", contents.data[contents.size - 1]))
        contents.size--;

    bool is_line = contents.size > 0;
    for (size_t i = 0; i < contents.size; i++)
        is_line &= contents.data[i] >= ' ';
    if (!is_line)
        return error_set(error, -EINVAL, "%s must hold one line of credentials, and nothing else", path);
    *ret = xstrdup(buffer_text(&contents));
    return 0;
}

static char *basic_authorization(const char *credentials)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    CLEANUP(buffer_free) struct buffer encoded = {0};
    size_t size = strlen(credentials);

    for (size_t start = 0; start < size; start += 3) {
        uint32_t group = 0;

        for (size_t i = start; i < start + 3; i++)
            group = group << 8 | (i < size ? (uint8_t)credentials[i] : 0);
        for (size_t i = 0; i < 4; i++)
            buffer_add_byte(&encoded, start + i <= size ? (uint8_t)digits[group >> (18 - 6 * i) & 63] : '=');
    }
    return xasprintf("Basic %s", buffer_text(&encoded));
}

int endpoint_reload_credentials(struct endpoint *endpoint, struct error *error)
{
    AUTO_FREE char *line = NULL;
    int r = endpoint->credentials_file ? endpoint_read_secret(endpoint->credentials_file, &line, error) : 0;

    if (!line)
        return r;

    const char *colon = strchr(line, ':');
    replace_string(&endpoint->secret, colon ? colon + 1 : line);
    free(endpoint->authorization);
    endpoint->authorization = colon ? basic_authorization(line) : xasprintf("Bearer %s", line);
    return 0;
}

static int load_certificates(struct endpoint *endpoint, const char *path, struct error *error)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    int r = file_read_path(path, MAX_CERTIFICATES_SIZE, &contents);

    if (r < 0)
        return error_set(error, -EINVAL, "cannot read the certificates in %s: %s", path,
                         r == -E2BIG ? "it is larger than 1 MiB" : strerror(-r));
    if (!strstr(buffer_text(&contents), "-----BEGIN "))
        return error_set(error, -EINVAL, "%s holds no certificate in PEM form", path);
    endpoint->certificates = xstrdup(buffer_text(&contents));
    return 0;
}

const char *endpoint_check_url(char *url)
{
    const char *rest = text_after(url, "http://") ?: text_after(url, "https://");
    bool good = rest && *rest && *rest != '/';

    if (strpbrk(url, "@?#"))
        return "a URL without a user, password or query, since anyone can read it; put USER:PASSWORD in a "
               "file, and name that with --clickhouse-credentials or its like";
    for (const char *next = url; *next; next++)
        good &= (uint8_t)*next > ' ' && (uint8_t)*next < 0x7f;
    if (!good)
        return "a URL such as http://HOST:PORT or https://HOST:PORT";
    for (size_t length = strlen(url); url[length - 1] == '/';)
        url[--length] = '\0';
    return NULL;
}

int endpoint_load(struct endpoint *endpoint, const char *option, const char *ca_file, struct error *error)
{
    if (!endpoint->url && endpoint->credentials_file)
        return error_set(error, -EINVAL, "--%s-credentials needs --%s", option, option);
    if (!endpoint->url)
        return 0;

    int r = endpoint_reload_credentials(endpoint, error);
    if (r == 0 && ca_file)
        r = load_certificates(endpoint, ca_file, error);
    return r;
}

struct endpoint endpoint_copy(const struct endpoint *endpoint)
{
    struct endpoint copy = {0};

    replace_string(&copy.url, endpoint->url);
    replace_string(&copy.credentials_file, endpoint->credentials_file);
    replace_string(&copy.secret, endpoint->secret);
    replace_string(&copy.authorization, endpoint->authorization);
    replace_string(&copy.certificates, endpoint->certificates);
    return copy;
}

void endpoint_free(struct endpoint *endpoint)
{
    free(endpoint->url);
    free(endpoint->credentials_file);
    free(endpoint->secret);
    free(endpoint->authorization);
    free(endpoint->certificates);
    *endpoint = (struct endpoint){0};
}

static void overwrite(char *text, const char *secret)
{
    size_t length = strlen(secret);

    for (char *found = text; length > 0 && (found = strstr(found, secret)); found += length)
        memset(found, '*', length);
}

void endpoint_redact(const struct endpoint *endpoint, char *text)
{
    if (!endpoint->secret)
        return;
    overwrite(text, strchr(endpoint->authorization, ' ') + 1);
    overwrite(text, endpoint->secret);
}
