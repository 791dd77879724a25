/* The library <Game>_BakerLib, which an unpackaged game loads from beside its executable to bake as it starts.
 *
 * It runs `cmake -P prebake.cmake -- <the game's own command line>`, and that script runs gpubake. So no path or option
 * of gpubake's has to be quoted here. The build writes the script, and its path into the header below.
 */

#include <stdbool.h>
#include <stdlib.h>

#include "gpubake_paths.h" /* GPUBAKE_CMAKE and GPUBAKE_SCRIPT, in UTF-8 */

#ifdef _WIN32

#include <wchar.h>
#include <windows.h>

#define EXPORTED __declspec(dllexport)

static bool run_script(void)
{
    const wchar_t* start = L"\"" GPUBAKE_CMAKE "\" -P \"" GPUBAKE_SCRIPT "\" -- ";
    const wchar_t* game_command = GetCommandLineW();
    size_t start_length = wcslen(start);
    size_t game_length = wcslen(game_command);
    wchar_t* command = calloc(start_length + game_length + 1, sizeof *command);
    if (command == NULL) {
        return false;
    }
    wmemcpy(command, start, start_length);
    wmemcpy(command + start_length, game_command, game_length);

    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION process;
    DWORD exit_code = 1;
    if (CreateProcessW(NULL, command, NULL, NULL, FALSE, CREATE_NO_WINDOW, NULL, NULL, &startup, &process)) {
        WaitForSingleObject(process.hProcess, INFINITE);
        GetExitCodeProcess(process.hProcess, &exit_code);
        CloseHandle(process.hThread);
        CloseHandle(process.hProcess);
    }
    free(command);
    return exit_code == 0;
}

#else

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#define EXPORTED __attribute__((visibility("default")))

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron()) /* a library cannot name the variable itself there */
#else
extern char** environ;
#endif

static int game_argument_count;
static char** game_arguments;

#if defined(__GLIBC__) || defined(__APPLE__) /* their loaders give a constructor the arguments of `main` */
__attribute__((constructor)) static void note_game_arguments(int count, char** arguments)
{
    game_argument_count = count;
    game_arguments = arguments;
}
#endif

static bool run_script(void)
{
    char* start[] = {GPUBAKE_CMAKE, "-P", GPUBAKE_SCRIPT, "--"};
    size_t start_count = sizeof start / sizeof *start;
    char** command = calloc(start_count + (size_t)game_argument_count + 1, sizeof *command);
    if (command == NULL) {
        return false;
    }
    memcpy(command, start, sizeof start);
    for (int index = 0; index < game_argument_count; index++) {
        command[start_count + (size_t)index] = game_arguments[index];
    }

    pid_t child;
    int error = posix_spawn(&child, command[0], NULL, NULL, command, environ);
    free(command);
    if (error != 0) {
        return false;
    }
    int status;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR) {
            return false;
        }
    }
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

#endif

/* Returns whether the bake has succeeded. The settings are a C++ object, so gpubake reads the config for itself. */
EXPORTED bool FO_BakeResources(void* settings)
{
    (void)settings;
    return run_script();
}
