/* A small Windows program for the tests to run. The first argument says what it does.
 *
 *   args ARG...    prints each argument in UTF-8, with a NUL after it
 *   env NAME       prints a variable
 *   bytes HEX      writes those bytes to stdout
 *   cat            copies stdin to stdout as it comes
 *   flood COUNT    writes that many lines of "x", and exits at once
 *   append FILE    adds a line to the file
 *   exit CODE
 *   gate           prints "waiting", waits for a file named "gate", and prints "passed"
 *   sleep          never ends
 *   leave          starts "sleep" with no console, and exits
 *   tree           starts a child, a detached child and an orphan, prints "ready", and never ends
 */
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

static void put(const void *bytes, DWORD count) {
    DWORD written;
    WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), bytes, count, &written, NULL);
}

/* Returns without the NUL unless `with_nul` is set. */
static void put_text(const wchar_t *text, int with_nul) {
    static char utf8[1 << 17];
    put(utf8, WideCharToMultiByte(CP_UTF8, 0, text, -1, utf8, sizeof utf8, NULL, NULL) - !with_nul);
}

static HANDLE start(const wchar_t *mode, DWORD flags) {
    wchar_t self[MAX_PATH], line[MAX_PATH + 32];
    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION started;
    GetModuleFileNameW(NULL, self, MAX_PATH);
    swprintf(line, ARRAYSIZE(line), L"\"%ls\" %ls", self, mode);
    if (!CreateProcessW(self, line, NULL, NULL, TRUE, flags, NULL, NULL, &startup, &started)) ExitProcess(90);
    return started.hProcess;
}

int wmain(int count, wchar_t **args) {
    const wchar_t *mode = count > 1 ? args[1] : L"";
    char buffer[4096];
    DWORD length;
    if (!wcscmp(mode, L"args")) {
        for (int index = 2; index < count; index++) put_text(args[index], 1);
    } else if (!wcscmp(mode, L"env")) {
        if (!_wgetenv(args[2])) return 1;
        put_text(_wgetenv(args[2]), 0);
    } else if (!wcscmp(mode, L"bytes")) {
        unsigned byte;
        for (wchar_t *hex = args[2]; swscanf(hex, L"%2x", &byte) == 1; hex += 2) put(&byte, 1);
    } else if (!wcscmp(mode, L"cat")) {
        while (ReadFile(GetStdHandle(STD_INPUT_HANDLE), buffer, sizeof buffer, &length, NULL) && length) put(buffer, length);
    } else if (!wcscmp(mode, L"flood")) {
        for (unsigned index = 0; index < sizeof buffer; index++) buffer[index] = index % 2 ? '\n' : 'x';
        for (long left = 2 * _wtol(args[2]); left > 0; left -= sizeof buffer) put(buffer, min(left, (long)sizeof buffer));
    } else if (!wcscmp(mode, L"append")) {
        fputs("x\n", _wfopen(args[2], L"ab"));
    } else if (!wcscmp(mode, L"exit")) {
        ExitProcess(wcstoul(args[2], NULL, 0));
    } else if (!wcscmp(mode, L"gate")) {
        put_text(L"waiting\n", 0);
        while (GetFileAttributesW(L"gate") == INVALID_FILE_ATTRIBUTES) Sleep(10);
        put_text(L"passed\n", 0);
    } else if (!wcscmp(mode, L"sleep")) {
        Sleep(INFINITE);
    } else if (!wcscmp(mode, L"leave")) {
        start(L"sleep", DETACHED_PROCESS);
    } else if (!wcscmp(mode, L"tree")) {
        start(L"sleep", 0);
        start(L"sleep", DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP);
        WaitForSingleObject(start(L"leave", 0), INFINITE);
        put_text(L"ready\n", 0);
        Sleep(INFINITE);
    } else {
        return 2;
    }
    return 0;
}
