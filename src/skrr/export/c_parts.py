"""The fixed parts of the C file. $p is the prefix, $real the type, and $f its suffix in math.h."""

HEAD = """\
#include <math.h>

#define ${P}_N_INPUTS $inputs
#define ${P}_N_OUTPUTS $outputs

#ifdef __cplusplus
extern "C" {
#endif
void ${p}_predict(const double *x, double *out);
$classify#ifdef __cplusplus
}
#endif
"""

COORDINATE = """\
/* How one input becomes one coordinate of the kernel's space. */
struct ${p}_coordinate {
    double low, high, origin, factor;
    $real log_scale; /* 0 where the coordinate is straight */
    $real missing;
    int slot;
$table};
"""
TABLE = "    int first, count; /* its entries in the tables; the last is for any other value */\n"

ENCODE = """\
static $real ${p}_encode(const struct ${p}_coordinate *c, const double *x)
{
    double v = x[c->slot];
    if (isnan(v))
        return c->missing;
$lookup    v = ((v < c->low ? c->low : v > c->high ? c->high : v) - c->origin) * c->factor;
    if (c->log_scale == 0)
        return ($real)v;
    return c->log_scale * (v < -0.5 ? log$f(($real)(1 + v)) : log1p$f(($real)v));
}
"""
LOOKUP = """\
    if (c->count) {
        int listed = v >= 0 && v < c->count - 1 && v == (int)v;
        return ${p}_tables[c->first + (listed ? (int)v : c->count - 1)];
    }
"""

OUTPUTS = """\
static void ${p}_outputs(const double *x, double *out)
{
    $real sums[$sums] = {0};
$steps    for (int t = 0; t < $sums; t++) {
        double y = ${p}_intercept[t] + ${p}_unit[t] * (double)sums[t];
        out[t] = y < ${p}_low[t] ? ${p}_low[t] : y > ${p}_high[t] ? ${p}_high[t] : y;
    }
}
"""
NO_CENTERS = "    (void)x;\n"
CENTERS = """\
    $real u[$coordinates];
    for (int j = 0; j < $coordinates; j++)
        u[j] = ${p}_encode(&${p}_encoding[j], x);
    for (int k = 0; k < $centers; k++) {
        const $real *c = ${p}_centers[k];
        $real s = 0;
        for (int j = 0; j < $coordinates; j++)
            s += $term;
        $value;
        for (int t = 0; t < $sums; t++)
            sums[t] += ${p}_weights[k][t] * s;
    }
"""
_SQUARE, _PRODUCT = "(u[j] - c[j]) * (u[j] - c[j])", "u[j] * c[j]"
# The term that each kernel sums over the coordinates, and what it then does with the sum.
KERNELS = {
    "gaussian": (_SQUARE, "s = exp$f(-s)"),
    "laplacian": ("fabs$f(u[j] - c[j])", "s = exp$f(-s)"),
    "matern": (
        _SQUARE,
        "s = sqrt$f({0} * s);\n        s = ({1} + s * ({2} + s * {3})) * exp$f(-s)",
    ),
    "polynomial": (_PRODUCT, "s = pow$f(s + {1}, {0})"),
    "sigmoid": (_PRODUCT, "s = tanh$f(s + {0})"),
    "multiquadric": (_SQUARE, "s = sqrt$f(1 + s)"),
    "thin_plate": (_SQUARE, "s = s > 0 ? s * log$f(s) / 2 : 0"),
}

VALUES = """\
void ${p}_predict(const double *x, double *out)
{
    ${p}_outputs(x, out);
}
"""

SOFTMAX = """\
void ${p}_predict(const double *x, double *out)
{
    double top, total = 0;
    out[0] = 0; /* of two classes, only the second has a logit */
    ${p}_outputs(x, out + ($outputs - $sums));
    top = out[0];
    for (int t = 1; t < $outputs; t++)
        top = out[t] > top ? out[t] : top;
    for (int t = 0; t < $outputs; t++)
        total += out[t] = (double)exp$f(($real)(out[t] - top));
    for (int t = 0; t < $outputs; t++)
        out[t] /= total;
}

/* Returns the place in `out` of the likeliest class. */
int ${p}_classify(const double *x)
{
    double out[$outputs];
    int best = 0;
    ${p}_predict(x, out);
    for (int t = 1; t < $outputs; t++)
        best = out[t] > out[best] ? t : best;
    return best;
}
"""

BOUNDS = """\
static void ${p}_bounds(const double *x, const double *predictions, double *out)
{
    double own[$sums + 1] = {0}; /* the predictions, then the distance to the nearest anchor */
    $real log_noise[$sums] = {0}, outside = 0;
    (void)x;
    for (int t = 0; t < $sums; t++)
        own[t] = predictions[t];
$steps    for (int i = 0; i < 2 * $sums; i++) {
        double usual = ${p}_ends[i] * (double)exp$f(log_noise[i / 2]);
        double reach = hypot(usual, ${p}_far[i / 2] * (double)log1p$f(outside * outside));
        out[i] = own[i / 2] + (i % 2 ? reach : -reach);
    }
}
"""
DISTANCES = """\
    $real u[$width];
    for (int j = 0; j < $width; j++)
        u[j] = ${p}_encode(&${p}_space[j], x);
    for (int k = 0; k < $count; k++) {
        $real s = 0;
        for (int j = 0; j < $width; j++)
            s += (u[j] - ${p}_anchors[k][j]) * (u[j] - ${p}_anchors[k][j]);
        s = sqrt$f(s);
        if (k == 0 || (double)s < own[$sums])
            own[$sums] = (double)s;
        if (k == 0 || s - ${p}_radii[k] < outside)
            outside = s - ${p}_radii[k];
    }
    outside = outside > 0 ? outside : 0;
"""
RAMPS = """\
    for (int j = 0; j < $count; j++)
        for (int t = 0; t < $sums; t++)
            log_noise[t] += ${p}_ramp_weights[$start + j][t] * ${p}_encode(&${p}_$name[j], $values);
"""
VALUES_AND_BOUNDS = """\
void ${p}_predict(const double *x, double *out)
{
    ${p}_outputs(x, out);
    ${p}_bounds(x, out, out + $sums);
}
"""
