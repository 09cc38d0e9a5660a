/* The look-ups of NativeAtlas in road/native_atlas.py, each for all cars. */
#include "atlas.h"

EXPORTED void at_present(const Layout *layout, const Telemetry *states, double *out, const Table *table)
{
    for (int car = 0; car < layout->cars; car++) look_up(layout, table, car, &states[car], 0, out + car * table->columns);
}

EXPORTED void ahead(const Layout *layout, const Telemetry *states, double *out, const Table *table)
{
    for (int time = 0; time < COUNT(AIM_TIMES); time++)
        for (int car = 0; car < layout->cars; car++, out += table->columns)
            look_up(layout, table, car, &states[car], AIM_TIMES[time], out);
}

EXPORTED void at_places(const Layout *layout, const double *from_start, double *out, const Table *table, int64_t places_per_car)
{
    for (int64_t place = 0; place < places_per_car; place++)
        for (int car = 0; car < layout->cars; car++, out += table->columns) interpolate(layout, table, car, *from_start++, out);
}

EXPORTED void lookahead(const Layout *layout, const Telemetry *states, double *out, const Table *bends, const Table *line)
{
    for (int car = 0; car < layout->cars; car++, out += lookahead_columns(bends)) lookahead_of(layout, bends, line, car, &states[car], out);
}

EXPORTED void limits(const Layout *layout, const Telemetry *states, double *out, const Table *corridor)
{
    for (int car = 0; car < layout->cars; car++, out += LIMITS_COLUMNS) limits_of(layout, corridor, car, &states[car], out);
}

EXPORTED void clearance(const Layout *layout, const Telemetry *states, double *out, const Table *corridor, double track_limit)
{
    for (int car = 0; car < layout->cars; car++) out[car] = clearance_of(layout, corridor, car, &states[car], track_limit);
}
