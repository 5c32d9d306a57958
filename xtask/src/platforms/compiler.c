// A Windows program that stands for a compiler under Wine. It runs the Linux command COMPILER, which builds for Windows.
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

static void *function(const char *library, const char *name) {
    return (void *)GetProcAddress(GetModuleHandleA(library), name);
}

static void pass(FILE *from, FILE *to) {
    char bytes[1 << 16];
    for (size_t size; (size = fread(bytes, 1, sizeof bytes, from));) fwrite(bytes, 1, size, to);
}

// The last argument is the output's path, and the source comes on standard input.
int wmain(int count, wchar_t **arguments) {
    char *(*unix_path)(const wchar_t *) = function("kernel32", "wine_get_unix_file_name");
    LONG(WINAPI * spawn)(char **, int) = function("ntdll", "__wine_unix_spawnvp");

    // A Linux program cannot use the pipes of Wine, so files beside the output take their place.
    wchar_t source[4096], log[4096];
    swprintf(source, 4096, L"%ls.c", arguments[count - 1]);
    swprintf(log, 4096, L"%ls.log", arguments[count - 1]);
    FILE *file = _wfopen(source, L"wb");
    _setmode(0, _O_BINARY);
    pass(stdin, file);
    fclose(file);

    char **words = calloc(count + 4, sizeof *words), **next = words;
    *next++ = "sh", *next++ = "-c", *next++ = COMPILER " \"$@\" \"$0\" <\"$0.c\" 2>\"$0.log\"";
    *next++ = unix_path(arguments[count - 1]);
    for (int i = 1; i < count - 1; i++) wcstombs(*next++ = calloc(256, 1), arguments[i], 255);
    int status = spawn(words, 1);
    if ((file = _wfopen(log, L"rb"))) pass(file, stderr);
    return status;
}
