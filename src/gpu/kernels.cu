// The two CUDA kernels. scripts/build-kernels.sh turns this file into kernels.ptx.
// The structs mirror params.rs. detect/preprocess.rs and detect/filter.rs compute the same things on the CPU.
// No CUDA header is included, so the only tool needed is clang.

#define KERNEL extern "C" __attribute__((global))
#define DEVICE static inline __attribute__((device, always_inline))

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;

enum Format { ABSENT, NV12, YUYV, UYVY, I420, BGRX, RGB, GRAY8, GRAY16 };
enum Type { FP32, FP16, UINT8 };
enum Content { FIRST, SECOND, STACKED, BLEND };
enum Activation { PLAIN, SIGMOID, SOFTMAX };

struct View {
    u32 format, width, height, grey;
    u32 plane[3], stride[3];
    u32 luma_rows, chroma_rows;
    float to_source[9];
    float luma_floor, luma_gain, red_v, green_u, green_v, blue_u;
    float grey_gain, grey_bias;
};

struct Header {
    u32 candidates, not_finite;
    float min_score;
    View views[2];
};

struct Fill {
    u32 width, height, type, channels, interleaved, content, bgr;
    float pad, scale[3], bias[3];
};

struct Columns {
    u32 tensor, first, outer, inner, column;
};

struct Table {
    u32 rows, inner_rows, classes, objectness, activation, background;
    Columns scores, boxes;
};

struct Candidate {
    u32 table, row, label;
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
DEVICE Pixel fetch(const View &view, const u8 *pixels, const u16 *rows, u32 x, u32 y) {
    const u8 *row = pixels + view.plane[0] + rows[view.luma_rows + y] * view.stride[0];
    switch (view.format) {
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
    if (view.format == GRAY8 || view.grey) return {(float)row[x], 0, 0};
    u32 half = rows[view.chroma_rows + y / 2];
    const u8 *u = pixels + view.plane[1] + half * view.stride[1];
    if (view.format == NV12) return {(float)row[x], (float)u[x & ~1u], (float)u[x | 1u]};
    return {(float)row[x], (float)u[x / 2], (float)pixels[view.plane[2] + half * view.stride[2] + x / 2]};
}

// The view's colour, 0 to 255, under the centre of tensor pixel (x, y). False where the view does not reach.
DEVICE bool sample(const View &view, const u8 *pixels, const u16 *rows, u32 x, u32 y, Pixel &out) {
    if (view.format == ABSENT) return false;
    const float *m = view.to_source;
    float cx = x + 0.5f, cy = y + 0.5f;
    float w = m[6] * cx + m[7] * cy + m[8];
    float sx = (m[0] * cx + m[1] * cy + m[2]) / w, sy = (m[3] * cx + m[4] * cy + m[5]) / w;
    if (!(sx >= 0 && sy >= 0 && sx < view.width && sy < view.height)) return false;
    sx = __builtin_fmaxf(sx - 0.5f, 0);
    sy = __builtin_fmaxf(sy - 0.5f, 0);
    u32 x0 = sx, y0 = sy, x1 = at_most(x0 + 1, view.width - 1), y1 = at_most(y0 + 1, view.height - 1);
    Pixel upper = mix(fetch(view, pixels, rows, x0, y0), fetch(view, pixels, rows, x1, y0), sx - x0);
    Pixel lower = mix(fetch(view, pixels, rows, x0, y1), fetch(view, pixels, rows, x1, y1), sx - x0);
    out = mix(upper, lower, sy - y0);
    if (view.grey) {
        float level = view.format == BGRX || view.format == RGB ? luma(out) : out.a;
        level = clamp(level * view.grey_gain + view.grey_bias, 0, 255);
        out = {level, level, level};
    } else if (view.format <= I420) {
        float l = (out.a - view.luma_floor) * view.luma_gain, u = out.b - 128, v = out.c - 128;
        out = {clamp(l + view.red_v * v, 0, 255), clamp(l + view.green_u * u + view.green_v * v, 0, 255),
               clamp(l + view.blue_u * u, 0, 255)};
    }
    return true;
}

DEVICE float blend(float visible, float infrared) {
    float heat = __nvvm_ex2_approx_f(0.7f * __nvvm_lg2_approx_f(__builtin_fmaxf(1 - infrared / 255, 0)));
    return 127.5f * (__builtin_sqrtf(visible / 255) + 1 - heat);
}

DEVICE void store(const Fill &fill, void *tensor, u32 pixel, u32 channel, float value) {
    u32 at = fill.interleaved ? pixel * fill.channels + channel : channel * fill.width * fill.height + pixel;
    if (fill.type == FP32) {
        ((float *)tensor)[at] = value;
    } else if (fill.type == FP16) {
        u16 half;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
        ((u16 *)tensor)[at] = half;
    } else {
        ((u8 *)tensor)[at] = clamp(value + 0.5f, 0, 255);
    }
}

// Writes a colour to one channel or to three, from `first` on.
DEVICE void put(const Fill &fill, void *tensor, u32 pixel, u32 first, u32 count, Pixel rgb) {
    if (count == 1) return store(fill, tensor, pixel, first, luma(rgb) * fill.scale[0] + fill.bias[0]);
    store(fill, tensor, pixel, first + (fill.bgr ? 2 : 0), rgb.a * fill.scale[0] + fill.bias[0]);
    store(fill, tensor, pixel, first + 1, rgb.b * fill.scale[1] + fill.bias[1]);
    store(fill, tensor, pixel, first + (fill.bgr ? 0 : 2), rgb.c * fill.scale[2] + fill.bias[2]);
}

// Converts, warps, letterboxes and normalises into one input tensor. One thread for each tensor pixel.
KERNEL void preprocess(Fill fill, const Header *__restrict header, const u8 *__restrict pixels, void *tensor) {
    u32 pixel = __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
    if (pixel >= fill.width * fill.height) return;
    u32 x = pixel % fill.width, y = pixel / fill.width;
    const u16 *rows = (const u16 *)(header + 1);
    Pixel first = {fill.pad, fill.pad, fill.pad}, second = first;
    bool has_first = fill.content != SECOND && sample(header->views[0], pixels, rows, x, y, first);
    bool has_second = fill.content != FIRST && sample(header->views[1], pixels, rows, x, y, second);
    if (fill.content == STACKED) {
        put(fill, tensor, pixel, 0, 3, first);
        put(fill, tensor, pixel, 3, fill.channels - 3, second);
        return;
    }
    if (has_first && has_second) {
        first = {blend(first.a, second.a), blend(first.b, second.b), blend(first.c, second.c)};
    } else if (has_second) {
        first = second;
    }
    put(fill, tensor, pixel, 0, fill.channels, first);
}

DEVICE float load(const void *tensor, u32 type, u32 at) {
    if (type == FP32) return ((const float *)tensor)[at];
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(((const u16 *)tensor)[at]));
    return value;
}

DEVICE u32 row_start(const Table &table, const Columns &columns, u32 row) {
    return columns.first + row / table.inner_rows * columns.outer + row % table.inner_rows * columns.inner;
}

DEVICE float activate(const Table &table, float value) {
    return table.activation == SIGMOID ? 1 / (1 + exponential(-value)) : value;
}

// Appends the rows that reach the header's score to `out`, which has room for all. One thread for each row.
KERNEL void filter(Table table, u32 index, const void *__restrict scores, u32 score_type, const void *__restrict boxes,
                   u32 box_type, Header *header, Candidate *out) {
    u32 row = __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
    if (row >= table.rows) return;
    u32 at = row_start(table, table.scores, row), step = table.scores.column;
    float score = 1;
    bool sound = true;
    if (table.objectness) {
        float value = load(scores, score_type, at);
        sound = finite(value);
        score = activate(table, value);
        if (sound && score < header->min_score) return;
        at += step;
    }
    float best = -3.4028234e38f;
    u32 label = 0;
    for (u32 c = 0; c < table.classes; c++) {
        float value = load(scores, score_type, at + c * step);
        sound &= finite(value);
        if (value > best) best = value, label = c;
    }
    if (table.activation == SOFTMAX) {
        float sum = 0;
        for (u32 c = 0; c < table.classes + table.background; c++) {
            float value = load(scores, score_type, at + c * step);
            sound &= finite(value);
            sum += exponential(value - best);
        }
        score /= sum;
    } else {
        score *= activate(table, best);
    }
    if (!sound) {
        __nvvm_atom_add_gen_i((int *)&header->not_finite, 1);
    } else if (score >= header->min_score) {
        Candidate candidate = {index, row, label, score, {}};
        at = row_start(table, table.boxes, row);
        for (u32 c = 0; c < 4; c++) candidate.box[c] = load(boxes, box_type, at + c * table.boxes.column);
        out[__nvvm_atom_add_gen_i((int *)&header->candidates, 1)] = candidate;
    }
}
