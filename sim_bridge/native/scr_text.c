#include "scr_text.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const char BLANK[] = " \t\r\n";

static int whole(float value) { return (int)fmaxf(-1e6f, fminf(value, 1e6f)); }

static void read_angles(const char *text, float angles[RAYS])
{
    const char *list = strstr(text, "(init");
    int count = 0;
    for (list = list ? list + strlen("(init") : ""; count < RAYS; count++) {
        char *end;
        angles[count] = strtof(list, &end);
        if (end == list || !(fabsf(angles[count]) <= 360)) break;
        list = end;
    }
    if (count < RAYS)
        for (int ray = 0; ray < RAYS; ray++) angles[ray] = (float)(10 * ray - 90);
}

/* Unknown names are skipped. Of several values, as clients send for focus, the first counts. */
static bool read_controls(char *text, Request *request)
{
    static const char *const names[] = {"accel", "brake", "steer", "clutch", "gear", "focus", "meta"};
    float values[] = {0, 0, 0, 0, 1, 0, 0};
    int known = 0;
    for (text += strspn(text, BLANK); *text; text += strspn(text, BLANK)) {
        char *close = text + 1 + strcspn(text + 1, "()");
        if (*text != '(' || *close != ')') return false;
        *close = '\0';
        char *name = text + 1 + strspn(text + 1, BLANK);
        size_t length = strcspn(name, BLANK);
        for (size_t field = 0; field < sizeof names / sizeof *names; field++) {
            if (strlen(names[field]) != length || memcmp(name, names[field], length)) continue;
            char *end;
            values[field] = strtof(name + length, &end);
            if (end == name + length || !isfinite(values[field])) return false;
            if (*end && !strchr(BLANK, *end)) return false;
            known++;
        }
        text = close + 1;
    }
    int focus = whole(values[5]);
    *request = (Request){
        .accel = values[0], .brake = values[1], .steer = values[2], .clutch = values[3],
        .gear = whole(values[4]), .focus = abs(focus) > 90 ? NO_FOCUS : focus,
        .meta = whole(values[6]),
    };
    return known > 0;
}

RequestKind parse_request(const char *datagram, size_t size, Request *request)
{
    char text[LONGEST_REQUEST + 1];
    if (size > LONGEST_REQUEST) return GARBLED;
    memcpy(text, datagram, size);
    text[size] = '\0';
    if (strncmp(text, "SCR", 3) == 0 || strstr(text, "(init")) { /* clients put any id before the angles */
        read_angles(text, request->angles);
        return INIT;
    }
    if (strcmp(text, "***frame***") == 0) return FRAME;
    if (strcmp(text, "***picture***") == 0) return PICTURE;
    return read_controls(text, request) ? CONTROLS : GARBLED;
}
