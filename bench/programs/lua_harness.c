/*
 * Compiles and runs a Lua 5.4 script, within a budget of instructions and memory.
 * libFuzzer runs this natively, so a script must have no way to reach files, commands or sockets, or to load code.
 */
#include <stdint.h>
#include <stdlib.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

enum { MAX_BYTES = 1 << 20, MAX_INSTRUCTIONS = 10000, HOOK_PERIOD = 100 };

static const luaL_Reg libraries[] = {
    {LUA_GNAME, luaopen_base},        {LUA_COLIBNAME, luaopen_coroutine}, {LUA_TABLIBNAME, luaopen_table},
    {LUA_STRLIBNAME, luaopen_string}, {LUA_MATHLIBNAME, luaopen_math},    {LUA_UTF8LIBNAME, luaopen_utf8},
};

/* The base library's ways out. */
static const char *const removed[] = {"dofile", "loadfile", "load", "print", "warn"};

struct run {
    const char *script;
    size_t length, bytes, instructions;
};

static struct run *run_of(lua_State *L) {
    void *run;
    lua_getallocf(L, &run);
    return run;
}

static void *allocate(void *context, void *block, size_t old_size, size_t size) {
    struct run *run = context;
    size_t others = run->bytes - (block ? old_size : 0); /* with no block, old_size is a type */
    if (size > MAX_BYTES - others) return NULL;
    if (size == 0) {
        free(block);
        block = NULL;
    } else if (!(block = realloc(block, size))) {
        return NULL;
    }
    run->bytes = others + size;
    return block;
}

static void count_instructions(lua_State *L, lua_Debug *unused) {
    if ((run_of(L)->instructions += HOOK_PERIOD) < MAX_INSTRUCTIONS) return;
    lua_sethook(L, count_instructions, LUA_MASKCOUNT, 1); /* so that a script that catches the error gets it again at once */
    luaL_error(L, "too many instructions");
}

static int run_script(lua_State *L) {
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        luaL_requiref(L, libraries[i].name, libraries[i].func, 1);
        lua_pop(L, 1);
    }
    for (size_t i = 0; i < sizeof removed / sizeof *removed; i++) {
        lua_pushnil(L);
        lua_setglobal(L, removed[i]);
    }
    /* The generator starts from the time, and a run must be repeatable. */
    lua_getglobal(L, LUA_MATHLIBNAME);
    lua_getfield(L, -1, "randomseed");
    lua_pushinteger(L, 1);
    lua_call(L, 1, 0);

    struct run *run = run_of(L);
    if (luaL_loadbufferx(L, run->script, run->length, "=input", "t") == LUA_OK) { /* "t" refuses bytecode, which Lua does not verify */
        lua_sethook(L, count_instructions, LUA_MASKCOUNT, HOOK_PERIOD);
        lua_call(L, 0, 0);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct run run = {.script = (const char *)data, .length = size};
    lua_State *L = lua_newstate(allocate, &run);
    if (!L) return 0;
    lua_pushcfunction(L, run_script);
    lua_pcall(L, 0, 0, 0);
    lua_close(L);
    return 0;
}
