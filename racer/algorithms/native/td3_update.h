/* The steps of algorithms/td3.py. tests/test_fused.py compares the two step for step. */
#include "mlp.h"

#define EXPORTED __attribute__((visibility("default")))
#define ROWS_AHEAD 8
#define PEDAL 1 /* among the actions */

typedef struct { float *observation, *action, *reward, *discount, *next_observation; } Transitions;

/* The order of these fields is that of _Update in fused_td3.py. */
typedef struct {
    Network actor, critic, solo; /* the last has no layers without racecraft; see policies/racecraft.py */
    int batch_size, previous_steering;
    float reward_scale, huber_delta, saturation_cost, smoothness;
    Transitions stored;
    const long *places; /* the batch's rows in `stored` */
    const float *noise, *importance;
    float *errors, *scratch;
    float critic_loss, actor_loss;
} Update;

typedef struct {
    Pass actor, critic, solo;
    Transitions batch;
    float *targets; /* chunk by chunk, as quantiles x samples */
    long floats;
} Workspace;

static float *take(float *scratch, Workspace *space, long floats)
{
    floats = (floats + SKEW - 1) / SKEW * SKEW; /* whole cache lines */
    space->floats += floats;
    return scratch ? scratch + space->floats - floats : 0;
}

static void lay_out(const Network *network, Pass *pass, float *scratch, Workspace *space)
{
    int widest = 0;
    for (int layer = 0; layer < network->layers; layer++) {
        int narrow = padded(network->sizes[layer]), wide = network->sizes[layer + 1];
        widest = narrow > widest ? narrow : widest;
        pass->inputs[layer] = take(scratch, space, (long)narrow * ROW);
        pass->outputs[layer] = take(scratch, space, (long)wide * ROW);
        pass->gradients[layer] = take(scratch, space, (long)wide * ROW);
        pass->scales[layer] = take(scratch, space, ROW);
        pass->weight_gradients[layer] = take(scratch, space, (long)wide * narrow);
    }
    pass->by_sample = take(scratch, space, (long)CHUNK * (widest + SKEW));
}

static int quantiles_of(const Update *update) { return update->critic.sizes[update->critic.layers]; }

static Workspace workspace(const Update *update)
{
    Workspace space = {0};
    lay_out(&update->actor, &space.actor, update->scratch, &space);
    lay_out(&update->critic, &space.critic, update->scratch, &space);
    lay_out(&update->solo, &space.solo, update->scratch, &space);
    long size = update->batch_size, features = update->actor.sizes[0];
    space.batch.observation = take(update->scratch, &space, size * features);
    space.batch.action = take(update->scratch, &space, size * (update->critic.sizes[0] - features));
    space.batch.reward = take(update->scratch, &space, size);
    space.batch.discount = take(update->scratch, &space, size);
    space.batch.next_observation = take(update->scratch, &space, size * features);
    space.targets = take(update->scratch, &space, size * quantiles_of(update));
    space.solo.inputs[0] = space.actor.inputs[0] = space.critic.inputs[0]; /* the critic reads the same observation, then the action */
    return space;
}

EXPORTED long scratch_floats(const Update *update) { return workspace(update).floats; }

/* Copies the batch's rows of a stored column. They lie scattered, so each is asked for ahead of its turn. */
static void gather(const Update *update, const float *column, int width, float *to, int to_width)
{
    for (int sample = 0; sample < update->batch_size; sample++) {
        if (sample + ROWS_AHEAD < update->batch_size)
            for (int at = 0; at < width; at += SKEW) __builtin_prefetch(column + update->places[sample + ROWS_AHEAD] * width + at);
        memcpy(to + (long)sample * to_width, column + update->places[sample] * width, sizeof(float) * (size_t)width);
    }
}

static void gather_batch(const Update *update, const Transitions *batch)
{
    int features = update->actor.sizes[0], actions = update->critic.sizes[0] - features;
    int observed = update->solo.layers ? features - actions : features;
    gather(update, update->stored.observation, observed, batch->observation, features);
    gather(update, update->stored.action, actions, batch->action, actions);
    gather(update, update->stored.reward, 1, batch->reward, 1);
    gather(update, update->stored.discount, 1, batch->discount, 1);
    gather(update, update->stored.next_observation, observed, batch->next_observation, features);
}

/* A chunk of samples x features becomes features x samples. */
static void load_chunk(const float *rows, int width, int first, float *to)
{
    int whole = width / 4 * 4;
    rows += (long)first * width;
    transpose(CHUNK, whole, rows, width, to, ROW);
    for (int feature = whole; feature < width; feature++)
        for (int sample = 0; sample < CHUNK; sample++) to[feature * ROW + sample] = rows[sample * width + feature];
}

/* Writes the solo actor's outputs at the end of each of the batch's rows. */
static void ask_solo_actor(const Update *update, const Pass *pass, float *rows)
{
    int features = update->actor.sizes[0], actions = update->critic.sizes[0] - features;
    for (int first = 0; first < update->batch_size; first += CHUNK) {
        load_chunk(rows, features, first, pass->inputs[0]);
        const float *outputs = forward(&update->solo, update->solo.weights, 0, pass);
        for (int sample = 0; sample < CHUNK; sample++)
            for (int action = 0; action < actions; action++)
                rows[(first + sample + 1) * features - actions + action] = outputs[action * ROW + sample];
    }
}

/* How much one of the actor's outputs counts, for a sample of the chunk whose features these are. */
static float attention(const Update *update, const float *features, const float *outputs, int action, int sample)
{
    int count = update->actor.sizes[0], actions = update->critic.sizes[0] - count;
    if (!update->solo.layers) return 1;
    if (action == PEDAL && outputs[action * ROW + sample] > 0) return 0; /* as most_correction in policies/heads.py */
    return features[(count - actions - 1) * ROW + sample];
}

/* Writes the chunk's actions after its features. */
static void take_actions(const Update *update, float *pair, const float *outputs)
{
    int features = update->actor.sizes[0], actions = update->critic.sizes[0] - features;
    for (int action = 0; action < actions; action++)
        for (int sample = 0; sample < CHUNK; sample++) {
            float solo = update->solo.layers ? pair[(features - actions + action) * ROW + sample] : 0;
            pair[(features + action) * ROW + sample] = tanhf(solo + attention(update, pair, outputs, action, sample) * outputs[action * ROW + sample]);
        }
}

static float clamp(float value, float limit) { return value < -limit ? -limit : value > limit ? limit : value; }

/* Over the quantiles of each sample, whose rows are so many floats apart. */
static void chunk_means(const float *values, int quantiles, int row, float *means)
{
    memcpy(means, values, sizeof(float) * CHUNK);
    for (int quantile = 1; quantile < quantiles; quantile++)
        for (int sample = 0; sample < CHUNK; sample++) means[sample] += values[quantile * row + sample];
    for (int sample = 0; sample < CHUNK; sample++) means[sample] /= (float)quantiles;
}

static void compute_targets(const Update *update, const Workspace *space)
{
    const Network *actor = &update->actor, *critic = &update->critic;
    int features = actor->sizes[0], actions = critic->sizes[0] - features, quantiles = quantiles_of(update);
    float *pair = space->critic.inputs[0];
    for (int first = 0; first < update->batch_size; first += CHUNK) {
        load_chunk(space->batch.next_observation, features, first, pair);
        take_actions(update, pair, forward(actor, actor->target, 0, &space->actor));
        for (int action = 0; action < actions; action++)
            for (int sample = 0; sample < CHUNK; sample++) {
                float *chosen = pair + (features + action) * ROW + sample;
                *chosen = clamp(*chosen + update->noise[(first + sample) * actions + action], 1);
            }
        float *targets = space->targets + first * quantiles, means[CHUNK], lowest[CHUNK];
        for (int member = 0; member < critic->members; member++) {
            const float *values = forward(critic, critic->target, member, &space->critic);
            chunk_means(values, quantiles, ROW, means);
            for (int sample = 0; sample < CHUNK; sample++) {
                if (member > 0 && !(means[sample] < lowest[sample])) continue;
                lowest[sample] = means[sample];
                for (int quantile = 0; quantile < quantiles; quantile++) targets[quantile * CHUNK + sample] = values[quantile * ROW + sample];
            }
        }
        for (float *row = targets; row < targets + quantiles * CHUNK; row += CHUNK)
            for (int sample = 0; sample < CHUNK; sample++)
                row[sample] = update->reward_scale * space->batch.reward[first + sample] + space->batch.discount[first + sample] * row[sample];
    }
}

/* Of one chunk. It returns the loss, and writes its gradient. */
static float quantile_huber_loss(const Update *update, int first, const float *values, const float *targets, float *gradient)
{
    int quantiles = quantiles_of(update);
    Vector delta = all(update->huber_delta), losses = all(0);
    for (int quantile = 0; quantile < quantiles; quantile++) {
        float level = ((float)quantile + 0.5f) / (float)quantiles;
        for (int sample = 0; sample < CHUNK; sample += LANES) {
            Vector value = AT(values + quantile * ROW + sample), slope = all(0), loss = all(0);
            for (int target = 0; target < quantiles; target++) {
                Vector error = value - AT(targets + target * CHUNK + sample);
                Vector clipped = WIDE(max)(-delta, WIDE(min)(delta, error));
                Vector weighted = clipped * (2 * level + where_positive(error, all(2 - 4 * level)));
                slope += 2 * weighted;
                loss += weighted * (2 * error - clipped);
            }
            Vector share = AT(update->importance + first + sample) / (float)(update->batch_size * quantiles * quantiles);
            AT(gradient + quantile * ROW + sample) = slope * share;
            losses += loss * share;
        }
    }
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += losses[lane];
    return sum;
}

EXPORTED void update_critic(Update *update)
{
    const Network *critic = &update->critic;
    Workspace space = workspace(update);
    const Pass *pass = &space.critic;
    int features = update->actor.sizes[0], size = update->batch_size, quantiles = quantiles_of(update);
    gather_batch(update, &space.batch);
    if (update->solo.layers) {
        ask_solo_actor(update, &space.solo, space.batch.observation);
        ask_solo_actor(update, &space.solo, space.batch.next_observation);
    }
    compute_targets(update, &space);
    float loss = 0;
    for (int member = 0; member < critic->members; member++)
        for (int first = 0; first < size; first += CHUNK) {
            load_chunk(space.batch.observation, features, first, pass->inputs[0]);
            load_chunk(space.batch.action, critic->sizes[0] - features, first, pass->inputs[0] + features * ROW);
            const float *values = forward(critic, critic->weights, member, pass), *targets = space.targets + first * quantiles;
            loss += quantile_huber_loss(update, first, values, targets, pass->gradients[critic->layers - 1]);
            if (member == 0) {
                float *errors = update->errors + first, target_means[CHUNK];
                chunk_means(values, quantiles, ROW, errors);
                chunk_means(targets, quantiles, CHUNK, target_means);
                for (int sample = 0; sample < CHUNK; sample++) errors[sample] -= target_means[sample];
            }
            backward(critic, member, pass);
            add_gradient(critic, member, pass, first == 0, first + CHUNK == size);
        }
    adam_step(critic);
    update->critic_loss = loss;
}

/* On the batch that update_critic has gathered. */
EXPORTED void update_actor(Update *update)
{
    const Network *actor = &update->actor, *critic = &update->critic;
    Workspace space = workspace(update);
    int features = actor->sizes[0], actions = critic->sizes[0] - features, size = update->batch_size;
    float *pair = space.critic.inputs[0], *chosen = pair + features * ROW, *gradient = space.actor.gradients[actor->layers - 1];
    float loss = 0, share = 1 / (float)size, quantile_share = share / (float)quantiles_of(update);
    for (int first = 0; first < size; first += CHUNK) {
        load_chunk(space.batch.observation, features, first, pair);
        const float *outputs = forward(actor, actor->weights, 0, &space.actor);
        take_actions(update, pair, outputs);
        const float *values = forward(critic, critic->weights, 0, &space.critic);
        for (int row = 0; row < quantiles_of(update) * ROW; row += ROW)
            for (int at = row; at < row + CHUNK; at++) {
                loss -= values[at] * quantile_share;
                space.critic.gradients[critic->layers - 1][at] = -quantile_share;
            }
        backward(critic, 0, &space.critic);
        input_gradient(critic, 0, &space.critic, 0, features, gradient);
        for (int sample = 0; update->previous_steering >= 0 && sample < CHUNK; sample++)
            gradient[sample] += 2 * update->smoothness * share * (chosen[sample] - pair[update->previous_steering * ROW + sample]);
        for (int row = 0; row < actions * ROW; row += ROW)
            for (int at = row; at < row + CHUNK; at++)
                gradient[at] = gradient[at] * attention(update, pair, outputs, row / ROW, at - row) * (1 - chosen[at] * chosen[at]) + 2 * update->saturation_cost * share * outputs[at];
        backward(actor, 0, &space.actor);
        add_gradient(actor, 0, &space.actor, first == 0, first + CHUNK == size);
    }
    adam_step(actor);
    update->actor_loss = loss;
}

EXPORTED void move_followers(const Update *update, float target_share, float average_share)
{
    soft_update(update->actor.target, &update->actor, target_share);
    soft_update(update->critic.target, &update->critic, target_share);
    if (update->actor.average) soft_update(update->actor.average, &update->actor, average_share);
}
