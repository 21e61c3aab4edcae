// An NSS module that knows one user. It answers once the file $DIRECTORY_UP exists.
#include <nss.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

enum nss_status _nss_directory_getpwuid_r(uid_t uid, struct passwd *user, char *buffer, size_t size, int *error) {
    while (access(getenv("DIRECTORY_UP"), F_OK)) usleep(10000);
    if (uid != 51001) return NSS_STATUS_NOTFOUND;
    *user = (struct passwd){"alice.ldap", "x", uid, uid, "", "/", "/bin/sh"};
    return NSS_STATUS_SUCCESS;
}
