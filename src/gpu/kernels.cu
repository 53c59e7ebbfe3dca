// The two CUDA kernels. scripts/build-kernels.sh turns this file into kernels.ptx.
// The structs mirror params.rs. imaging/preprocess.rs and detect/filter.rs compute the same things on the CPU.
// No CUDA header is included, so the only tool needed is clang.

#define KERNEL extern "C" __attribute__((global))
#define DEVICE static inline __attribute__((device, always_inline))

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;

enum Format { ABSENT, NV12, YUYV, UYVY, I420, BGRX, RGB, GRAY8, GRAY16 };
enum Type { FP32, FP16, UINT8, INT32, INT64 };
enum Content { FIRST, SECOND, STACKED, BLEND };
enum Activation { PLAIN, SIGMOID, SOFTMAX };

struct ImageParams {
    u32 format, width, height, grey;
    u32 plane[3], stride[3];
    u32 luma_rows, chroma_rows;
    float to_sensor[9];
    float luma_floor, luma_gain, red_v, green_u, green_v, blue_u;
    float grey_gain, grey_bias;
};

struct Header {
    u32 candidates, not_finite;
    float min_score;
    ImageParams images[2];
};

struct InputParams {
    u32 width, height, type, channels, pixel_step, channel_step, content, bgr;
    float pad, scale[3], bias[3];
};

// `tensor` is null for a part that the head does not have.
struct ColumnParams {
    const void *tensor;
    u32 type, first, outer, inner, column;
};

struct OutputParams {
    ColumnParams scores, boxes, objectness, background, class_number;
    u32 rows, inner_rows, classes, activation, bins, runners_up;
};

struct Candidate {
    u32 layout, row, label;
    float score, box[4];
};

struct Pixel {
    float a, b, c;
};

DEVICE float clamp(float value, float low, float high) {
    return __builtin_fminf(__builtin_fmaxf(value, low), high);
}

DEVICE u32 at_most(u32 value, u32 limit) {
    return value < limit ? value : limit;
}

DEVICE float exponential(float value) {
    return __nvvm_ex2_approx_f(value * 1.44269504f);
}

DEVICE bool finite(float value) {
    return __builtin_fabsf(value) <= 3.4028234e38f;
}

DEVICE float luma(Pixel rgb) {
    return 0.299f * rgb.a + 0.587f * rgb.b + 0.114f * rgb.c;
}

DEVICE Pixel mix(Pixel p, Pixel q, float share) {
    return {p.a + (q.a - p.a) * share, p.b + (q.b - p.b) * share, p.c + (q.c - p.c) * share};
}

// One source pixel as stored: YUV, RGB, or a level in `a`. Only the rows that are read were uploaded, and `rows` says
// where each one went.
DEVICE Pixel fetch(const ImageParams &image, const u8 *pixels, const u16 *rows, u32 x, u32 y) {
    const u8 *row = pixels + image.plane[0] + rows[image.luma_rows + y] * image.stride[0];
    switch (image.format) {
    case YUYV:
        return {(float)row[2 * x], (float)row[4 * (x / 2) + 1], (float)row[4 * (x / 2) + 3]};
    case UYVY:
        return {(float)row[2 * x + 1], (float)row[4 * (x / 2)], (float)row[4 * (x / 2) + 2]};
    case BGRX:
        return {(float)row[4 * x + 2], (float)row[4 * x + 1], (float)row[4 * x]};
    case RGB:
        return {(float)row[3 * x], (float)row[3 * x + 1], (float)row[3 * x + 2]};
    case GRAY16:
        return {(float)((const u16 *)row)[x], 0, 0};
    }
    if (image.format == GRAY8 || image.grey) return {(float)row[x], 0, 0};
    u32 half = rows[image.chroma_rows + y / 2];
    const u8 *u = pixels + image.plane[1] + half * image.stride[1];
    if (image.format == NV12) return {(float)row[x], (float)u[x & ~1u], (float)u[x | 1u]};
    return {(float)row[x], (float)u[x / 2], (float)pixels[image.plane[2] + half * image.stride[2] + x / 2]};
}

// The colour at `sx` along row `y`. A frame that is scaled by a whole number needs one pixel and not two.
DEVICE Pixel along_row(const ImageParams &image, const u8 *pixels, const u16 *rows, float sx, u32 y) {
    u32 x = sx;
    Pixel left = fetch(image, pixels, rows, x, y);
    return sx == x ? left : mix(left, fetch(image, pixels, rows, at_most(x + 1, image.width - 1), y), sx - x);
}

// The image's colour, 0 to 255, under the centre of tensor pixel (x, y). False where the image does not reach.
DEVICE bool sample(const ImageParams &image, const u8 *pixels, const u16 *rows, u32 x, u32 y, Pixel &out) {
    if (image.format == ABSENT) return false;
    const float *m = image.to_sensor;
    float cx = x + 0.5f, cy = y + 0.5f;
    float w = m[6] * cx + m[7] * cy + m[8];
    float sx = (m[0] * cx + m[1] * cy + m[2]) / w, sy = (m[3] * cx + m[4] * cy + m[5]) / w;
    if (!(sx >= 0 && sy >= 0 && sx < image.width && sy < image.height)) return false;
    sx = __builtin_fmaxf(sx - 0.5f, 0);
    sy = __builtin_fmaxf(sy - 0.5f, 0);
    u32 y0 = sy;
    out = along_row(image, pixels, rows, sx, y0);
    if (sy != y0) out = mix(out, along_row(image, pixels, rows, sx, at_most(y0 + 1, image.height - 1)), sy - y0);
    if (image.grey) {
        float level = image.format == BGRX || image.format == RGB ? luma(out) : out.a;
        level = clamp(level * image.grey_gain + image.grey_bias, 0, 255);
        out = {level, level, level};
    } else if (image.format <= I420) {
        float l = (out.a - image.luma_floor) * image.luma_gain, u = out.b - 128, v = out.c - 128;
        out = {clamp(l + image.red_v * v, 0, 255), clamp(l + image.green_u * u + image.green_v * v, 0, 255),
               clamp(l + image.blue_u * u, 0, 255)};
    }
    return true;
}

DEVICE float blend(float visible, float infrared) {
    float heat = __nvvm_ex2_approx_f(0.7f * __nvvm_lg2_approx_f(__builtin_fmaxf(1 - infrared / 255, 0)));
    return 127.5f * (__builtin_sqrtf(visible / 255) + 1 - heat);
}

DEVICE void store(const InputParams &input, void *tensor, u32 pixel, u32 channel, float value) {
    u32 at = pixel * input.pixel_step + channel * input.channel_step;
    if (input.type == FP32) {
        ((float *)tensor)[at] = value;
    } else if (input.type == FP16) {
        u16 half;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
        ((u16 *)tensor)[at] = half;
    } else {
        ((u8 *)tensor)[at] = clamp(value + 0.5f, 0, 255);
    }
}

// Writes a colour to one channel or to three, from `first` on.
DEVICE void put(const InputParams &input, void *tensor, u32 pixel, u32 first, u32 count, Pixel rgb) {
    if (count == 1) return store(input, tensor, pixel, first, luma(rgb) * input.scale[0] + input.bias[0]);
    store(input, tensor, pixel, first + (input.bgr ? 2 : 0), rgb.a * input.scale[0] + input.bias[0]);
    store(input, tensor, pixel, first + 1, rgb.b * input.scale[1] + input.bias[1]);
    store(input, tensor, pixel, first + (input.bgr ? 0 : 2), rgb.c * input.scale[2] + input.bias[2]);
}

// Converts, warps, letterboxes and normalises into one input tensor. One thread for each tensor pixel.
KERNEL void preprocess(InputParams input, const Header *__restrict header, const u8 *__restrict pixels,
                       void *tensor) {
    u32 pixel = __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
    if (pixel >= input.width * input.height) return;
    u32 x = pixel % input.width, y = pixel / input.width;
    const u16 *rows = (const u16 *)(header + 1);
    Pixel first = {input.pad, input.pad, input.pad}, second = first;
    bool has_first = input.content != SECOND && sample(header->images[0], pixels, rows, x, y, first);
    bool has_second = input.content != FIRST && sample(header->images[1], pixels, rows, x, y, second);
    if (input.content == STACKED) {
        put(input, tensor, pixel, 0, 3, first);
        put(input, tensor, pixel, 3, input.channels - 3, second);
        return;
    }
    if (has_first && has_second) {
        first = {blend(first.a, second.a), blend(first.b, second.b), blend(first.c, second.c)};
    } else if (has_second) {
        first = second;
    }
    put(input, tensor, pixel, 0, input.channels, first);
}

// One row's values in a group of columns.
struct Row {
    const void *tensor;
    u32 type, first, step;
};

DEVICE Row row_of(const OutputParams &layout, const ColumnParams &columns, u32 row) {
    u32 first = columns.first + row / layout.inner_rows * columns.outer + row % layout.inner_rows * columns.inner;
    return {columns.tensor, columns.type, first, columns.column};
}

DEVICE float load(const Row &row, u32 column) {
    u32 at = row.first + column * row.step;
    if (row.type == FP32) return ((const float *)row.tensor)[at];
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(((const u16 *)row.tensor)[at]));
    return value;
}

// Only class numbers may be integers.
DEVICE float load_number(const Row &row) {
    if (row.type == INT32) return ((const int *)row.tensor)[row.first];
    if (row.type == INT64) return ((const long long *)row.tensor)[row.first];
    return load(row, 0);
}

DEVICE float sigmoid(float value) {
    return 1 / (1 + exponential(-value));
}

// The mean of a softmax over `count` columns from `first` on, which stand for 0, 1, 2...
DEVICE float mean_of_bins(const Row &row, u32 first, u32 count) {
    float highest = load(row, first);
    for (u32 bin = 1; bin < count; bin++) highest = __builtin_fmaxf(highest, load(row, first + bin));
    float sum = 0, weighted = 0;
    for (u32 bin = 0; bin < count; bin++) {
        float weight = exponential(load(row, first + bin) - highest);
        sum += weight;
        weighted += weight * bin;
    }
    return weighted / sum;
}

// The class after `label` in the order of their values, or `classes` if there is none. Equals go by their numbers.
DEVICE u32 runner_up(const Row &scores, u32 classes, u32 label) {
    float ceiling = load(scores, label), best = 0;
    u32 next = classes;
    for (u32 c = 0; c < classes; c++) {
        float value = load(scores, c);
        bool is_behind = value < ceiling || (value == ceiling && c > label);
        if (is_behind && (next == classes || value > best)) {
            best = value;
            next = c;
        }
    }
    return next;
}

// Appends the rows that reach the header's score to `out`, which has room for all. One thread for each row.
KERNEL void filter(OutputParams layout, u32 index, Header *header, Candidate *out) {
    u32 row = __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
    if (row >= layout.rows) return;
    float score = 1;
    bool all_finite = true;
    if (layout.objectness.tensor) {
        float value = load(row_of(layout, layout.objectness, row), 0);
        all_finite = finite(value);
        score = layout.activation == PLAIN ? value : sigmoid(value);
        if (all_finite && score < header->min_score) return;
    }
    Row scores = row_of(layout, layout.scores, row);
    float best = -3.4028234e38f;
    u32 label = 0;
    for (u32 c = 0; c < layout.classes; c++) {
        float value = load(scores, c);
        all_finite &= finite(value);
        if (value > best) {
            best = value;
            label = c;
        }
    }
    if (layout.activation == SOFTMAX) {
        float sum = 0;
        for (u32 c = 0; c < layout.classes; c++) sum += exponential(load(scores, c) - best);
        if (layout.background.tensor) {
            float value = load(row_of(layout, layout.background, row), 0);
            all_finite &= finite(value);
            sum += exponential(value - best);
        }
        score /= sum;
    } else {
        score *= layout.activation == SIGMOID ? sigmoid(best) : best;
    }
    if (layout.class_number.tensor) {
        float number = load_number(row_of(layout, layout.class_number, row));
        all_finite &= finite(number);
        label = clamp(number + 0.5f, 0, 1e9f);
    }
    if (!all_finite) {
        __nvvm_atom_add_gen_i((int *)&header->not_finite, 1);
    } else if (score >= header->min_score) {
        Candidate candidate = {index, row, label, score, {}};
        Row boxes = row_of(layout, layout.boxes, row);
        for (u32 c = 0; c < 4; c++) {
            candidate.box[c] = layout.bins ? mean_of_bins(boxes, c * layout.bins, layout.bins) : load(boxes, c);
        }
        out[__nvvm_atom_add_gen_i((int *)&header->candidates, 1)] = candidate;
        for (u32 rank = 0; rank < layout.runners_up; rank++) {
            label = runner_up(scores, layout.classes, label);
            if (label == layout.classes || load(scores, label) < header->min_score) return;
            Candidate other = {index, row, label, load(scores, label), {}};
            for (u32 c = 0; c < 4; c++) other.box[c] = candidate.box[c];
            out[__nvvm_atom_add_gen_i((int *)&header->candidates, 1)] = other;
        }
    }
}
