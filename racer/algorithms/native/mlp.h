/* A network's forward pass, backward pass and AdamW step, for the Mlp of networks/mlp.py.
 * Parameters lie in torch's order: member by member, and in each layer the weights before the biases. */
#pragma once
#include <math.h>
#include <string.h>

#include "kernels.h"

#define MOST_LAYERS 17

/* The order of these fields is that of _Network in fused_td3.py. */
typedef struct {
    int members, layers, layer_norm, sizes[MOST_LAYERS + 1];
    float *weights, *target, *average; /* the last may be null */
    float *gradient, *exp_avg, *exp_avg_sq, *step; /* AdamW's state; it counts the steps of each parameter */
    double rate, weight_decay;
} Network;

/* Room for one chunk's way through a network. Layer n reads `inputs[n]` and writes `outputs[n]`. */
typedef struct {
    float *inputs[MOST_LAYERS], *outputs[MOST_LAYERS], *scales[MOST_LAYERS], *gradients[MOST_LAYERS];
    float *weight_gradients[MOST_LAYERS]; /* summed over chunks, with padded rows */
    float *by_sample;                     /* a layer's inputs, transposed */
} Pass;

/* Floats in the first `layers` layers of one member. */
static long floats_in(const Network *network, int layers)
{
    long floats = 0;
    for (int layer = 0; layer < layers; layer++) floats += (long)network->sizes[layer + 1] * (network->sizes[layer] + 1);
    return floats;
}

static long all_floats(const Network *network) { return network->members * floats_in(network, network->layers); }

static long weights_at(const Network *network, int layer, int member)
{
    return member * floats_in(network, network->layers) + floats_in(network, layer);
}

static long biases_at(const Network *network, int layer, int member)
{
    return weights_at(network, layer, member) + (long)network->sizes[layer + 1] * network->sizes[layer];
}

/* From pass->inputs[0] to the returned rows. `weights` is the network's own, or its target's. */
static float *forward(const Network *network, const float *weights, int member, const Pass *pass)
{
    for (int layer = 0;; layer++) {
        int narrow = network->sizes[layer], wide = network->sizes[layer + 1];
        product(wide, CHUNK, narrow, (Strided){weights + weights_at(network, layer, member), narrow, 1},
                pass->inputs[layer], ROW, pass->outputs[layer], ROW, weights + biases_at(network, layer, member), 0);
        if (layer == network->layers - 1) return pass->outputs[layer];
        if (network->layer_norm) layer_norm_relu(wide, pass->outputs[layer], pass->scales[layer], pass->inputs[layer + 1]);
        else relu(wide, pass->outputs[layer], pass->inputs[layer + 1]);
    }
}

/* The gradient at a layer's inputs from `first` on, given that at its outputs. */
static void input_gradient(const Network *network, int member, const Pass *pass, int layer, int first, float *to)
{
    int narrow = network->sizes[layer];
    Strided transposed = {network->weights + weights_at(network, layer, member) + first, 1, narrow};
    product(narrow - first, CHUNK, network->sizes[layer + 1], transposed, pass->gradients[layer], ROW, to, ROW, 0, 0);
}

/* Takes the loss's gradient in the last of pass->gradients, and fills the others. */
static void backward(const Network *network, int member, const Pass *pass)
{
    for (int layer = network->layers - 2; layer >= 0; layer--) {
        int width = network->sizes[layer + 1];
        input_gradient(network, member, pass, layer + 1, 0, pass->gradients[layer]);
        if (network->layer_norm) layer_norm_relu_backward(width, pass->outputs[layer], pass->scales[layer], pass->gradients[layer]);
        else relu_backward(width, pass->outputs[layer], pass->gradients[layer]);
    }
}

/* After `backward`: adds this chunk's share to the gradient, which is whole after the last chunk. */
static void add_gradient(const Network *network, int member, const Pass *pass, int first_chunk, int last_chunk)
{
    for (int layer = 0; layer < network->layers; layer++) {
        int narrow = network->sizes[layer], wide = network->sizes[layer + 1], columns = padded(narrow);
        float *sums = pass->weight_gradients[layer], *biases = network->gradient + biases_at(network, layer, member);
        transpose(narrow, CHUNK, pass->inputs[layer], ROW, pass->by_sample, columns + SKEW);
        product(wide, columns, CHUNK, (Strided){pass->gradients[layer], ROW, 1}, pass->by_sample, columns + SKEW,
                sums, columns, 0, !first_chunk);
        for (int row = 0; row < wide; row++)
            biases[row] = (first_chunk ? 0 : biases[row]) + chunk_sum(pass->gradients[layer] + row * ROW);
        float *whole = network->gradient + weights_at(network, layer, member);
        for (long row = 0; last_chunk && row < wide; row++)
            memcpy(whole + row * narrow, sums + row * columns, sizeof(float) * (size_t)narrow);
    }
}

static void adam_step(const Network *network)
{
    const double beta1 = 0.9, beta2 = 0.999;
    long count = all_floats(network);
    float *restrict weights = network->weights, *restrict mean = network->exp_avg, *restrict square = network->exp_avg_sq;
    const float *restrict gradient = network->gradient;
    for (int parameter = 0; parameter < 2 * network->layers * network->members; parameter++) network->step[parameter]++;
    float steps = *network->step, kept = (float)(1 - network->rate * network->weight_decay);
    float size = (float)(network->rate / (1 - pow(beta1, steps))), unbias = (float)(1 / (1 - pow(beta2, steps)));
    for (long at = 0; at < count; at++) {
        mean[at] += (float)(1 - beta1) * (gradient[at] - mean[at]);
        square[at] = (float)beta2 * square[at] + (float)(1 - beta2) * gradient[at] * gradient[at];
        weights[at] = kept * weights[at] - size * mean[at] / (sqrtf(unbias * square[at]) + 1e-8f);
    }
}

static void soft_update(float *restrict follower, const Network *leader, float tau)
{
    long count = all_floats(leader);
    const float *restrict weights = leader->weights;
    if (tau == 1) memcpy(follower, weights, sizeof(float) * (size_t)count); /* exactly */
    for (long at = 0; at < count; at++) follower[at] += tau * (weights[at] - follower[at]);
}
