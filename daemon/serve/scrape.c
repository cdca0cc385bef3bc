#include "serve/scrape.h"

#include <arpa/inet.h>
#include <strings.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "serve/policy.h"

#define MOST_CONNECTIONS 64
#define MOST_PROFILES 16 /* which leaves connections for metrics */
#define SHORTEST_TOKEN 16

static const struct route *const routes[] = {&route_pprof_profile, &route_pprof_heap, &route_metrics};

/* The first length bytes of text: an IPv4 address, an IPv6 address in brackets, or localhost. Names are never
 * looked up. */
static bool parse_host(const char *text, size_t length, uint16_t port, union socket_address *ret)
{
    bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    AUTO_FREE char *host = xstrndup(text + bracketed, length - (bracketed ? 2 : 0));

    if (bracketed) {
        ret->ipv6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        return inet_pton(AF_INET6, host, &ret->ipv6.sin6_addr) == 1;
    }
    ret->ipv4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    return inet_pton(AF_INET, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host, &ret->ipv4.sin_addr) ==
           1;
}

static bool parse_address(const char *text, union socket_address *ret)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;

    return colon && parse_unsigned(colon + 1, UINT16_MAX, &port) == 0 &&
           parse_host(text, (size_t)(colon - text), (uint16_t)port, ret);
}

static bool is_loopback(const union socket_address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->ipv6.sin6_addr);
    return ntohl(address->ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static int load_token(struct scrape_settings *settings, struct error *error)
{
    int r = endpoint_read_secret(settings->token_file, &settings->token, error);

    if (r == 0 && (strlen(settings->token) < SHORTEST_TOKEN || strchr(settings->token, ' ')))
        return error_set(error, -EINVAL,
                         "the token in %s must have at least %d characters and no spaces; "
                         "`openssl rand -hex 32` makes one",
                         settings->token_file, SHORTEST_TOKEN);
    return r;
}

bool scrape_settings_set_address(struct scrape_settings *settings, const char *address)
{
    replace_string(&settings->address, address);
    return parse_address(address, &settings->socket);
}

int scrape_settings_load(struct scrape_settings *settings, struct error *error)
{
    if (!settings->address)
        return settings->token_file ? error_set(error, -EINVAL, "--listen-token-file needs --listen") : 0;
    if (settings->token_file)
        return load_token(settings, error);
    if (!is_loopback(&settings->socket))
        return error_set(error, -EINVAL,
                         "--listen %s is beyond loopback, and would show profiles to the network; "
                         "put a bearer token in a file, and name that with --listen-token-file",
                         settings->address);
    return 0;
}

void scrape_settings_free(struct scrape_settings *settings)
{
    free(settings->address);
    free(settings->token_file);
    free(settings->token);
    *settings = (struct scrape_settings){0};
}

int scrape_listen(const struct scrape_settings *settings, struct error *error)
{
    const union socket_address *address = &settings->socket;

    if (!settings->address)
        return error_set(error, -ENOENT, "the TCP listener is off");

    AUTO_CLOSE int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address->any, sizeof(*address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_set(error, -EADDRNOTAVAIL, "cannot listen on %s: %m; choose another --listen",
                         settings->address);
    return take_fd(&fd);
}

/* A web page can point a name of its own at loopback, but the browser then sends that name. Any port will
 * do, since the request may have come through a tunnel. */
static bool names_loopback(const char *host)
{
    union socket_address address;

    return host && (parse_address(host, &address) || parse_host(host, strlen(host), 0, &address)) &&
           is_loopback(&address);
}

static int admit(const void *context, const struct incoming_request *request, const struct route **ret,
                 struct error *error)
{
    const struct scrape_settings *settings = context;

    if (settings->token && !incoming_request_bears(request, settings->token))
        return error_set(error, 401, "send the token of --listen-token-file as Authorization: Bearer TOKEN");
    if (!settings->token && !names_loopback(request->host))
        return error_set(error, 403,
                         "without a token, the Host header must be localhost or a loopback address");
    for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
        if (text_equal(routes[i]->path, request->path)) {
            *ret = routes[i];
            return 0;
        }
    return error_set(error, 404,
                     "this port serves only /debug/pprof/profile, /debug/pprof/heap and /metrics");
}

/* With the port that the kernel chose, if 0 was asked for. */
static void announce(int listener, const struct scrape_settings *settings)
{
    union socket_address bound = settings->socket;

    (void)getsockname(listener, &bound.any, &(socklen_t){sizeof(bound)});
    log_info("serving pprof and metrics at http://%.*s:%u",
             (int)(strrchr(settings->address, ':') - settings->address), settings->address,
             ntohs(bound.any.sa_family == AF_INET6 ? bound.ipv6.sin6_port : bound.ipv4.sin_port));
}

int scrape_server_create(struct event_base *base, int listener, const struct service *service,
                         const struct scrape_settings *settings, struct server **ret, struct error *error)
{
    struct server_policy policy = {.most_connections = MOST_CONNECTIONS,
                                   .most_slow = MOST_PROFILES,
                                   .most_working = 1,
                                   .admit = admit,
                                   .context = settings};
    int r = server_create_with_policy(base, listener, service, &policy, ret, error);

    if (r == 0)
        announce(listener, settings);
    return r;
}
