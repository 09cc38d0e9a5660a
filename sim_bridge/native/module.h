/* What the module's files offer each other. A file calls only those listed before it, and host.c calls them all. */
#pragma once
#include <signal.h>
#include <stdint.h>

#include "scr_text.h"
#include "shared.h"
#include "stepping.h"
#include "torcs.h"

#define SENSOR_RANGE 200.0
#define FOCUS_RAYS 5
#define SECTORS 36
#define MOST_CARS 40

/* What must be remembered about a car from one physics step to the next. */
typedef struct {
    int lap, fouls, forgiven_damage;
    bool lap_valid, last_lap_valid;
    float raced, from_start;
    double sensed_at, touched_at;
} Logbook;

typedef struct {
    Car car;
    Body body;
    Timing timing;
    Logbook logbook;
    Pedals in_force;        /* while replies are late */
    float clear_matrix[16]; /* where it was when nothing last touched */
} SavedCar;

/* A whole race, outside the engine. */
typedef struct {
    Situation situation;
    double robots_called_at;
    bool placed; /* it did not start from the grid */
    SavedCar cars[];
} Copy;

/* robot.c */
void leave_to_host(int slot, void *car, void *situation);
bool is_ours(const Car *);

/* system.c */
extern volatile sig_atomic_t stopping;
const char *setting_text(const char *name);
double setting(const char *name, double fallback);
double wall_clock(void);

/* events.c */
void announce(const char *format, ...) __attribute__((format(printf, 1, 2)));
void fail(const char *reason) __attribute__((noreturn));
void open_logbook(Logbook *, const Car *);
bool update_logbook(Logbook *, const Car *);
bool cars_touch(void);

/* steward.c */
void open_sheets(void);
void watch_step(Logbook logbooks[]);
void announce_results(void);

/* layout.c */
void check_layout(void);
void check_shared(const char *name, const char *description);
void *symbol_beside(void *function, const char *name);
void *physics_symbol(const char *name);
Body *bodies(void);

/* survey.c */
TrackPlace place_at(double from_start, double track_position);
void write_survey(void);

/* sensors.c */
void start_sensors(void);
void sense_tick(Telemetry *, const Car *, Logbook *, double time);
void sense_rest(Telemetry *, const Car *, const Logbook *);
void sense_motion(Telemetry *, const Car *, Logbook *, double time);
void sense_ranges(Telemetry *, const Car *, const float angles[RAYS]);
void sense_focus(Telemetry *, const Car *, int direction);
void sense_opponents(Telemetry *, const Car *);

/* tape.c */
void tape_tick(int car, const Telemetry *, const Request *controls);
Request robot_controls(const Car *);
void tape_robot(const Car *, Logbook *);
void close_tapes(void);

/* camera.c */
#define LARGEST_PICTURE 256 /* pixels each way */
void mount_cameras(void);
size_t picture_bytes(int car);
void forget_dents(void);
void take_picture(int car, unsigned char *picture);
void draw_inset(int car, const unsigned char *picture, int window_width);

/* lazy_state.c */
void draw_lazily(void (*draw)(void));

/* person.c */
bool seat_person(void);
bool is_a_person(int car);
void pass_key(unsigned char key, bool is_down);
Pedals pedals_of_person(double time);
void write_instructions(void);

/* view.c */
bool open_view(void (*on_lost)(void));
void adopt_view(void);
void poll_view(void);
void await_person(void);
const unsigned char *picture_of(int car);
void send_picture(int car);
void send_frame(void);
void present(bool on_tick);

/* server.c */
void open_seats(void);
void await_clients(void);
bool clients_due(void);
bool exchange(Logbook logbooks[]);
enum { RETIRE = 2 }; /* as meta, from a client of ours */
bool has_retired(int car);
void dismiss_clients(const char *message);

/* trace.c */
void trace_race(void);

/* copies.c */
void start_copies(void);
Copy *new_copy(void);
void duplicate(Copy *to, const Copy *from);
void load(const Copy *);
void store(Copy *);
void run_tick(Copy *);

/* placing.c */
void place_cars(Copy *, const Command commands[]);
void lead_robots(const float were_at[]);

/* batch.c */
void serve_batch(void);
