/* What the two logging tools share: a line for each call, led by the thread's id and a tab.
 *
 * The file is unbuffered and each line is one write, so threads and exits lose nothing. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int log_file = -1;

static void open_log(const char *variable) {
    if (getenv(variable) && log_file < 0)
        log_file = open(getenv(variable), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
}

static int in_mode(const char *mode) {
    const char *chosen = getenv("TESTKIT_TOOL_MODE");
    return chosen && !strcmp(chosen, mode);
}

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
    char *line;
    size_t length;
    FILE *draft = open_memstream(&line, &length);
    va_list arguments;
    va_start(arguments, format);
    fprintf(draft, "%ld\t", syscall(SYS_gettid));
    vfprintf(draft, format, arguments);
    fputc('\n', draft);
    va_end(arguments);
    fclose(draft);
    if (log_file >= 0 && write(log_file, line, length) < 0) abort();
    free(line);
}
