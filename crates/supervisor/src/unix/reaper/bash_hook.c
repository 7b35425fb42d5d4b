// Preloaded into the bash of `run_shell`, so that it can be started before its line is known, and can report its state
// with no trap, function or variable that the line could see or disturb.
//
// bash opens $BASH_ENV when it has started, just before it reads the argument of -c. That call waits here for the line.
// The report is written when bash exits, or replaces itself with the line's last program.
//
// It links to nothing. The C library's functions are those of the process, and bash exports its own for loadable
// builtins. Each of those is weak: if one is missing, bash runs its placeholder, and the reaper does without this.

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

// waiting_shell.rs has the same numbers, path and header.
enum { LIBRARY = 125, ORDERS = 126, REPORT = 127 };
static const char WAIT_PATH[] = "/dev/null/runward";
struct header {
  uint32_t line_bytes, script_bytes, is_named;
};

// The start of bash's SHELL_VAR, which loadable builtins rely on too.
struct variable {
  char *name;
  void *value, *exported_text, *getter, *setter;
  int attributes;
};
enum { EXPORTED = 0x1, ARRAY = 0x4, ASSOCIATIVE = 0x40 };
enum { NOT_INTERACTIVE = 0x1, NO_HISTORY = 0x4 };
enum { DOUBLE_QUOTES = 0x1 };
typedef int builtin(void *words);

#define OF_BASH extern __attribute__((weak))
OF_BASH char *command_execution_string, *this_command_name;
OF_BASH void *temporary_env, *shell_variables, *global_variables;
// The options extdebug, xtrace, verbose and allexport.
OF_BASH int debugging_mode, echo_command_at_execute, echo_input_at_read, mark_modified_vars;
OF_BASH time_t shell_start_time;
// From bash 5.0 on.
OF_BASH struct timeval shellstart;
OF_BASH struct variable **all_shell_variables(void), **all_shell_functions(void);
OF_BASH struct variable *bind_variable(const char *name, char *value, int flags);
OF_BASH int unbind_variable(const char *name);
OF_BASH char *get_string_value(const char *name);
OF_BASH builtin *builtin_address(const char *name);
OF_BASH void *strvec_to_word_list(char **words, int is_copied, int first);
OF_BASH int parse_and_execute(char *script, const char *name, int flags);
OF_BASH char *expand_string_unsplit_to_string(char *text, int quoting);
OF_BASH int maybe_execute_file(const char *path, int is_not_interactive);

extern char **environ;
int __cxa_atexit(void (*function)(void *), void *argument, void *library);

// The shell's pid, from the arrival of its line until its report. A subshell has another.
static pid_t reporter;
static int is_named;

// A builtin that is called this way sets off no trap and leaves no trace.
static void call(char *name, char **words) {
  builtin *function = builtin_address(name);
  this_command_name = name;
  if (function) function(strvec_to_word_list(words, 1, 0));
}
#define CALL(name, ...) call(name, (char *[]){__VA_ARGS__, NULL})

static int swap(int *flag, int value) {
  int before = *flag;
  *flag = value;
  return before;
}

static void begin_section(const char *name, const char *suffix) {
  printf("%c%s%s%c", 0, name, suffix, 0);
}

// Prints what exit_report/exit_trap.bash does.
static void print_state(void) {
  CALL("declare", "-px");
  putchar(0);
  CALL("pwd", "-L");
  struct variable **functions = all_shell_functions();
  if (is_named || (functions && *functions)) {
    for (struct variable **each = all_shell_variables(); each && *each; each++) {
      char *name = (*each)->name;
      int is_in_environment = ((*each)->attributes & (EXPORTED | ARRAY | ASSOCIATIVE)) == EXPORTED;
      // The reader drops these anyway, and each costs a write.
      if ((*each)->getter || is_in_environment || strncmp(name, "BASH_", 5) == 0) continue;
      begin_section(name, "");
      CALL("declare", "-p", "--", name);
    }
    for (struct variable **each = functions; each && *each; each++) {
      begin_section((*each)->name, "()");
      CALL("declare", "-f", "--", (*each)->name);
    }
    begin_section("the rest", "");
    CALL("declare", "-Fx");
    CALL("alias", "-p");
    CALL("umask", "-p");
    CALL("declare", "-p", "OLDPWD");
    CALL("shopt", "-p", "dotglob", "extglob", "failglob", "globstar", "nocaseglob", "nullglob");
    begin_section("the origins", "");
    int was_debugging = swap(&debugging_mode, 1);
    for (; functions && *functions; functions++) CALL("declare", "-F", "--", (*functions)->name);
    swap(&debugging_mode, was_debugging);
  }
  printf("%cend", 0);
  fflush(NULL);
}

// Leaves out locals, and the assignments before a command's name, which are for that command alone.
static void print_global_state(void) {
  void *assignments = temporary_env, *scope = shell_variables;
  char *command = this_command_name;
  temporary_env = NULL;
  shell_variables = global_variables;
  // bash buffers by the line, which would cost a write for each variable.
  static char buffer[1 << 16];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  print_state();
  setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
  temporary_env = assignments;
  shell_variables = scope;
  this_command_name = command;
}

// Copies stdout and stderr. One that is closed gives -1. Fails when the line has left no descriptor free.
static int save_streams(int saved[2]) {
  for (int stream = 0; stream < 2; stream++) {
    saved[stream] = fcntl(1 + stream, F_DUPFD_CLOEXEC, 3);
    if (saved[stream] < 0 && errno != EBADF) {
      if (stream == 1) close(saved[0]);
      return 0;
    }
  }
  return 1;
}

static void restore_streams(const int saved[2]) {
  for (int stream = 0; stream < 2; stream++) {
    if (dup2(saved[stream], 1 + stream) < 0) close(1 + stream);
    close(saved[stream]);
  }
}

// Says whether this process had a report to give.
static int report(int is_replaced) {
  // The line may have put a file of its own under that number, and then it is not closed on exec.
  if (getpid() != reporter || fcntl(REPORT, F_GETFD) != FD_CLOEXEC) return 0;
  reporter = 0;
  fflush(NULL);
  // After `ulimit -f 0` the report fails, and that must not end the shell.
  struct sigaction ignored = {.sa_handler = SIG_IGN}, before;
  sigaction(SIGXFSZ, &ignored, &before);
  int saved[2];
  if (builtin_address("declare") && save_streams(saved)) {
    close(STDERR_FILENO);
    if (dup2(REPORT, STDOUT_FILENO) >= 0) print_global_state();
    restore_streams(saved);
  }
  if (is_replaced) (void)!write(REPORT, "\0exec", 5);
  sigaction(SIGXFSZ, &before, NULL);
  return 1;
}

static void report_at_exit(void *unused) {
  (void)unused;
  report(0);
}

int execve(const char *path, char *const argv[], char *const envp[]) {
  int has_reported = report(1);
  syscall(SYS_execve, path, argv, envp);
  int error = errno;
  // After ENOEXEC, bash starts afresh in this process and reads the file as a script. Otherwise it is still our shell.
  if (has_reported && error != ENOEXEC && ftruncate(REPORT, 0) == 0 && lseek(REPORT, 0, SEEK_SET) == 0) {
    reporter = getpid();
  }
  errno = error;
  return -1;
}

// The result ends in a NUL. A reaper that no longer wants this shell closes its end.
static void *receive(size_t length) {
  char *bytes = calloc(length + 1, 1);
  for (size_t done = 0; done < length;) {
    ssize_t count = read(ORDERS, bytes + done, length - done);
    if (count <= 0 && !(count < 0 && errno == EINTR)) _exit(0);
    if (count > 0) done += count;
  }
  return bytes;
}

static void await_line(void) {
  unbind_variable("BASH_ENV");
  fcntl(REPORT, F_SETFD, FD_CLOEXEC);
  __cxa_atexit(report_at_exit, NULL, NULL);
  (void)!write(ORDERS, "", 1);
  struct header *header = receive(sizeof *header);
  command_execution_string = receive(header->line_bytes);
  char *script = receive(header->script_bytes);
  close(ORDERS);
  bind_variable("BASH_EXECUTION_STRING", command_execution_string, 0);
  // $SECONDS counts from here.
  struct timeval now;
  gettimeofday(&now, NULL);
  shell_start_time = now.tv_sec;
  if (&shellstart) shellstart = now;
  if (*script) {
    char *last_argument = strdup(get_string_value("_") ?: "");
    // SHELLOPTS may have turned these on.
    int options[] = {swap(&echo_command_at_execute, 0), swap(&echo_input_at_read, 0), swap(&mark_modified_vars, 0)};
    parse_and_execute(script, "bash", NOT_INTERACTIVE | NO_HISTORY);
    bind_variable("_", last_argument, 0);
    echo_command_at_execute = options[0], echo_input_at_read = options[1], mark_modified_vars = options[2];
  }
  is_named = header->is_named;
  reporter = getpid();
  // The user's own BASH_ENV, which the script has put back, is read as bash would have read it now.
  char *file = get_string_value("POSIXLY_CORRECT") ? NULL : get_string_value("BASH_ENV");
  if (file && *file) file = expand_string_unsplit_to_string(file, DOUBLE_QUOTES);
  if (file && *file) maybe_execute_file(file, 1);
}

static int has_all_of_bash(void) {
  return &command_execution_string && &this_command_name && &temporary_env && &shell_variables && &global_variables &&
         &shell_start_time && all_shell_variables && all_shell_functions && bind_variable && unbind_variable &&
         get_string_value && builtin_address && strvec_to_word_list && parse_and_execute && &debugging_mode &&
         &echo_command_at_execute && &echo_input_at_read && &mark_modified_vars && expand_string_unsplit_to_string &&
         maybe_execute_file;
}

int open(const char *path, int flags, ...) {
  static int has_waited;
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  if (has_waited || strcmp(path, WAIT_PATH) != 0) return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  has_waited = 1;
  if (has_all_of_bash()) await_line();
  errno = ENOENT;
  return -1;
}
int open64(const char *path, int flags, ...) __attribute__((alias("open"), nonnull(1)));

// Our LD_PRELOAD is the last variable, and bash has not read its environment yet.
__attribute__((constructor)) static void hide(void) {
  char **last = environ;
  while (last[1]) last++;
  *last = NULL;
  close(LIBRARY);
}
