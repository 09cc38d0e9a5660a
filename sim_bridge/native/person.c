/* A person at the keys or the joystick. TORCS's own module `human` reads them, but it drives only a copy of the car.
 * Its pedals go to our client, which sends them back as any driver's. So the race is recorded like any other. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "module.h"

enum { PLAYERS = 10, KEY_UP = 0, KEY_DOWN = 1 };
enum { LARGE_FONT = 5, CENTRED = 0x10 };
enum { BOARD_MIDDLE = 400, FIRST_LINE = 480, LINE_HEIGHT = 32 }; /* on TORCS's board of 800 x 600 */

static int seat = -1;
static Robot human;
static int (*take_key)(unsigned char key, int modifiers, int state);

/* The module asks for the letter keys by this function. They are view.c's, so that none opens a menu. */
EXPORTED void ask_for_keys(__typeof__(take_key) taker) LINKED("_Z27GfuiKeyEventRegisterCurrentPFihiiE");
void ask_for_keys(__typeof__(take_key) taker) { take_key = taker; }

void pass_key(unsigned char key, bool is_down)
{
    if (take_key) take_key(key, 0, is_down ? KEY_DOWN : KEY_UP);
}

/* Returns whether the race has one. */
bool seat_person(void)
{
    if ((seat = (int)setting("PERSON", -1)) < 0) return false;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%slib/drivers/human/human.so", profile_folder());
    void *library = dlopen(path, RTLD_LAZY), *unused_setup;
    int (*list_players)(ModuleEntry *) = library ? dlsym(library, "human") : NULL;
    ModuleEntry players[PLAYERS];
    if (!list_players || list_players(players) || !players->start) fail("human");
    players->start(players->index, &human);
    Car copy = engine->cars[seat];
    human.new_track(human.index, engine->track, copy.parameters, &unused_setup, engine->situation);
    human.new_race(human.index, &copy, engine->situation);
    return true;
}

bool is_a_person(int car) { return car == seat; }

/* The module reads the keys anew only if the time differs from that of its last call. */
Pedals pedals_of_person(double time)
{
    Car copy = engine->cars[seat];
    Situation situation = *engine->situation;
    situation.time = time;
    human.drive(human.index, &copy, &situation);
    return copy.pedals;
}

/* Over the scene that has just been drawn. */
void write_instructions(void)
{
    static float colours[2][4] = {{0, 0, 0, 1}, {1, 1, 0.6f, 1}}; /* a shadow, and the text */
    char text[1024], *rest = text;
    snprintf(text, sizeof text, "%s", setting_text("INSTRUCTIONS"));
    for (int y = FIRST_LINE; rest; y -= LINE_HEIGHT) {
        const char *line = strsep(&rest, "\n");
        for (int layer = 0; layer < 2; layer++) write_text(line, colours[layer], LARGE_FONT, BOARD_MIDDLE - 2 * layer, y + 2 * layer, CENTRED);
    }
}
