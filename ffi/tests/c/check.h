/* What the test programs share. Each is one file, valid as C89 and as C++. */

#include <dive.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TICKET "dive:000102030405060708090a0b0c0d0e0f@lobby"
#define COUNT(array) (sizeof(array) / sizeof *(array))

#define CHECK(condition) check_at(__LINE__, #condition, (condition) != 0)
#define EXPECT(wanted, call) expect_at(__LINE__, #call, wanted, call)
#define OK(call) expect_at(__LINE__, #call, DIVE_OK, call)

static void check_at(int line, const char *code, int holds) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\n", line, code);
    exit(1);
}

static int is_readable(const char *text) {
    const char *end = text;
    while ((unsigned char)*end >= ' ') end++;
    return *end == 0 && strchr(text, ' ') && strcmp(text, dive_result_text(-1)) != 0;
}

/* Prints each refusal as "function result", for the check that none is left untried. */
static void expect_at(int line, const char *code, dive_result wanted, dive_result got) {
    if (got != wanted) fprintf(stderr, "got %d: %s\n", (int)got, dive_result_text(got));
    check_at(line, code, got == wanted);
    if (got == DIVE_OK) return;
    check_at(line, "the result has a text", is_readable(dive_result_text(got)));
#ifndef DIVE_NO_HOST
    check_at(line, "the cause has a text", is_readable(dive_last_error()));
#endif
    printf("%.*s %d\n", (int)strcspn(code, "("), code, (int)got);
}

/* A sans-IO peer, started at time zero. */
static dive_peer *new_peer(const char *ticket, const dive_config *config, uint8_t seed) {
    uint8_t noise[DIVE_ENTROPY_SIZE] = {0};
    dive_peer *made = NULL;
    noise[0] = seed;
    OK(dive_new(ticket, config, sizeof *config, noise, sizeof noise, 0, &made));
    return made;
}
