/* The steps of algorithms/td3.py. tests/test_fused.py compares the two step for step. */
#include "mlp.h"

#define EXPORTED __attribute__((visibility("default")))
#define ROWS_AHEAD 8

typedef struct { float *observation, *action, *reward, *discount, *next_observation; } Transitions;

/* The order of these fields is that of _Update in fused_td3.py. */
typedef struct {
    Network actor, critic;
    int batch_size, previous_steering;
    float reward_scale, huber_delta, saturation_cost, smoothness;
    Transitions stored;
    const long *places; /* the batch's rows in `stored` */
    const float *noise, *importance;
    float *errors, *scratch;
    float critic_loss, actor_loss;
} Update;

typedef struct {
    Pass actor, critic;
    Transitions batch;
    float *targets;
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

static Workspace workspace(const Update *update)
{
    Workspace space = {0};
    lay_out(&update->actor, &space.actor, update->scratch, &space);
    lay_out(&update->critic, &space.critic, update->scratch, &space);
    long size = update->batch_size, features = update->actor.sizes[0];
    space.batch.observation = take(update->scratch, &space, size * features);
    space.batch.action = take(update->scratch, &space, size * (update->critic.sizes[0] - features));
    space.batch.reward = take(update->scratch, &space, size);
    space.batch.discount = take(update->scratch, &space, size);
    space.batch.next_observation = take(update->scratch, &space, size * features);
    space.targets = take(update->scratch, &space, size);
    space.actor.inputs[0] = space.critic.inputs[0]; /* the critic reads the same observation, then the action */
    return space;
}

EXPORTED long scratch_floats(const Update *update) { return workspace(update).floats; }

/* Copies the batch's rows of a stored column. They lie scattered, so each is asked for ahead of its turn. */
static void gather(const Update *update, const float *column, int width, float *to)
{
    for (int sample = 0; sample < update->batch_size; sample++) {
        if (sample + ROWS_AHEAD < update->batch_size)
            for (int at = 0; at < width; at += SKEW) __builtin_prefetch(column + update->places[sample + ROWS_AHEAD] * width + at);
        memcpy(to + (long)sample * width, column + update->places[sample] * width, sizeof(float) * (size_t)width);
    }
}

static void gather_batch(const Update *update, const Transitions *batch)
{
    int features = update->actor.sizes[0];
    gather(update, update->stored.observation, features, batch->observation);
    gather(update, update->stored.action, update->critic.sizes[0] - features, batch->action);
    gather(update, update->stored.reward, 1, batch->reward);
    gather(update, update->stored.discount, 1, batch->discount);
    gather(update, update->stored.next_observation, features, batch->next_observation);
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

static float clamp(float value, float limit) { return value < -limit ? -limit : value > limit ? limit : value; }

static void compute_targets(const Update *update, const Workspace *space)
{
    const Network *actor = &update->actor, *critic = &update->critic;
    int features = actor->sizes[0], actions = critic->sizes[0] - features;
    float *pair = space->critic.inputs[0];
    for (int first = 0; first < update->batch_size; first += CHUNK) {
        load_chunk(space->batch.next_observation, features, first, pair);
        const float *outputs = forward(actor, actor->target, 0, &space->actor);
        for (int action = 0; action < actions; action++)
            for (int sample = 0; sample < CHUNK; sample++) {
                float noise = update->noise[(first + sample) * actions + action];
                pair[(features + action) * ROW + sample] = clamp(tanhf(outputs[action * ROW + sample]) + noise, 1);
            }
        float *targets = space->targets + first;
        for (int member = 0; member < critic->members; member++) {
            const float *values = forward(critic, critic->target, member, &space->critic);
            for (int sample = 0; sample < CHUNK; sample++)
                if (member == 0 || values[sample] < targets[sample]) targets[sample] = values[sample];
        }
        for (int sample = 0; sample < CHUNK; sample++)
            targets[sample] = update->reward_scale * space->batch.reward[first + sample] + space->batch.discount[first + sample] * targets[sample];
    }
}

EXPORTED void update_critic(Update *update)
{
    const Network *critic = &update->critic;
    Workspace space = workspace(update);
    const Pass *pass = &space.critic;
    int features = update->actor.sizes[0], size = update->batch_size;
    gather_batch(update, &space.batch);
    compute_targets(update, &space);
    float loss = 0;
    for (int member = 0; member < critic->members; member++)
        for (int first = 0; first < size; first += CHUNK) {
            load_chunk(space.batch.observation, features, first, pass->inputs[0]);
            load_chunk(space.batch.action, critic->sizes[0] - features, first, pass->inputs[0] + features * ROW);
            const float *values = forward(critic, critic->weights, member, pass);
            for (int sample = 0; sample < CHUNK; sample++) {
                float error = values[sample] - space.targets[first + sample], clipped = clamp(error, update->huber_delta);
                float share = update->importance[first + sample] / (float)size;
                pass->gradients[critic->layers - 1][sample] = 2 * clipped * share;
                loss += clipped * (2 * error - clipped) * share;
                if (member == 0) update->errors[first + sample] = error;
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
    float loss = 0, share = 1 / (float)size;
    for (int first = 0; first < size; first += CHUNK) {
        load_chunk(space.batch.observation, features, first, pair);
        const float *outputs = forward(actor, actor->weights, 0, &space.actor);
        for (int row = 0; row < actions * ROW; row += ROW)
            for (int at = row; at < row + CHUNK; at++) chosen[at] = tanhf(outputs[at]);
        const float *values = forward(critic, critic->weights, 0, &space.critic);
        for (int sample = 0; sample < CHUNK; sample++) {
            loss -= values[sample] * share;
            space.critic.gradients[critic->layers - 1][sample] = -share;
        }
        backward(critic, 0, &space.critic);
        input_gradient(critic, 0, &space.critic, 0, features, gradient);
        for (int sample = 0; update->previous_steering >= 0 && sample < CHUNK; sample++)
            gradient[sample] += 2 * update->smoothness * share * (chosen[sample] - pair[update->previous_steering * ROW + sample]);
        for (int row = 0; row < actions * ROW; row += ROW)
            for (int at = row; at < row + CHUNK; at++)
                gradient[at] = gradient[at] * (1 - chosen[at] * chosen[at]) + 2 * update->saturation_cost * share * outputs[at];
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
