/* Mutates valid datagrams from a fixed seed. With -DLIBFUZZER and clang's -fsanitize=fuzzer it is a libFuzzer target. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scr_text.h"

static long verdicts[4];

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    Request request;
    RequestKind kind = parse_request(data, size, &request);
    verdicts[kind]++;
    if (kind == CONTROLS) {
        assert(isfinite(request.accel) && isfinite(request.brake) && isfinite(request.steer) && isfinite(request.clutch));
        assert(abs(request.focus) <= 90 || request.focus == NO_FOCUS);
    }
    for (int ray = 0; kind == INIT && ray < RAYS; ray++) assert(fabsf(request.angles[ray]) <= 360);
    return 0;
}

#ifndef LIBFUZZER
int main(void)
{
    const char *seeds[] = {"(accel 0.5)(brake 0)(gear 1.000)(steer -1)(clutch 0)(focus -90 0 90)(meta 0)",
                           "SCR(init -45 -19 -12 -7 -4 -2.5 -1.7 -1 -.5 0 .5 1 1.7 2.5 4 7 12 19 45)"};
    const char *pieces[] = {"(", ")", " ", "nan", "inf", "1e38", "-1e39", "9999999999", "(gear ", "0x1p99", "(init"};
    srand(1);
    for (int round = 0; round < 300000; round++) {
        char text[4096];
        size_t size = strlen(strcpy(text, seeds[round % 2]));
        for (int edits = rand() % 5; edits > 0; edits--) {
            size_t at = (size_t)rand() % (size + 1);
            const char *piece = pieces[(size_t)rand() % (sizeof pieces / sizeof *pieces)];
            size_t length = strlen(piece);
            switch (rand() % 5) {
            case 0: size = at; break;
            case 1: text[at] = (char)rand(); break;
            case 2: length = (size_t)rand() % 1000; memset(text + size, ' ', length); size += length; break;
            default: memmove(text + at + length, text + at, size - at); memcpy(text + at, piece, length); size += length;
            }
        }
        char *exact = memcpy(malloc(size + !size), text, size); /* so that a read past the end is caught */
        LLVMFuzzerTestOneInput(exact, size);
        free(exact);
    }
    printf("%ld %ld %ld\n", verdicts[GARBLED], verdicts[INIT], verdicts[CONTROLS]);
}
#endif
