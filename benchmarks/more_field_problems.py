"""More tables of the kinds in `field_problems`, on other functions and sizes.

None of them set a default.
"""

import numpy as np
from field_problems import calibration, design, drawn, grid, sampled


def thermocouple(rng):
    def millivolts(celsius):
        bump = 0.12 * np.exp(-1.2e-4 * (celsius - 127) ** 2)
        return 0.0389 * celsius + 1.1e-5 * celsius**2 - 1.0e-8 * celsius**3 + bump

    return calibration(
        rng, millivolts, np.linspace(0, 900, 19).repeat(4), np.linspace(0, 900, 2000), 0.002
    )


def humidity_sensor(rng):
    def read(humidity, celsius):
        farads = 180 + (0.3 * humidity + 4e-4 * humidity**2) * (1 + 0.002 * (celsius - 25))
        return np.c_[farads, 1 + 0.0039 * celsius]

    settings = grid(np.linspace(10, 90, 7), np.linspace(0, 60, 4)).repeat(2, axis=0)
    return calibration(
        rng, read, settings, rng.uniform([10, 0], [90, 60], (2000, 2)), np.array([0.01, 1e-4])
    )


def dilution_series(rng):
    def absorbance(dose):
        return 0.05 + 2.4 / (1 + (30 / dose) ** 1.3)

    return sampled(
        rng,
        absorbance,
        (1000 / 3.0 ** np.arange(9)).repeat(3),
        np.geomspace(0.153, 1000, 1000),
        0.02,
    )


def diode(rng):
    def amperes(volts):
        return 1e-9 * np.expm1(volts / 0.045)

    return sampled(rng, amperes, np.linspace(0.2, 0.8, 15), np.linspace(0.2, 0.8, 1000))


def central_composite(rng):
    def f(a, b, c):
        return 70 + 4 * a - 3 * b + 2 * a * b - 5 * a * a - 2 * c * c

    runs = np.vstack([grid(*[[-1, 1]] * 3), 1.68 * np.eye(3), -1.68 * np.eye(3), np.zeros((6, 3))])
    return sampled(rng, f, runs, rng.uniform(-1, 1, (2000, 3)), 0.3)


def piston(rng):
    def seconds(mass, area, volume, spring, pressure, ambient, filled):
        force = pressure * area + 19.62 * mass - spring * volume / area
        gas = pressure * volume / filled * ambient
        swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * gas) - force)
        return 2 * np.pi * np.sqrt(mass / (spring + area**2 * gas / swept**2))

    box = [(30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 11e4), (290, 296), (340, 360)]
    return design(rng, seconds, box, 100)


def cantilever(rng):
    def deflection(load, length, stiffness, width, height):
        return 4 * load * length**3 / (stiffness * width * height**3)

    return design(
        rng, deflection, [(100, 900), (1, 3), (6e10, 2e11), (0.02, 0.06), (0.03, 0.1)], 25
    )


def franke(rng):
    def f(a, b):
        a, b = 9 * a, 9 * b
        hills = np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4) + np.exp(
            -((a + 1) ** 2) / 49 - (b + 1) / 10
        )
        hill = 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        return 0.75 * hills + hill - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)

    return design(rng, f, [(0, 1)] * 2, 120)


def ringing(rng):
    def f(seconds, damping):
        return np.exp(-damping * seconds) * np.cos(3 * seconds)

    return design(rng, f, [(0, 8), (0.1, 0.6)], 200, 0.02)


def logger_codes(rng):
    def f(a, b, c, d):
        return 20 + 5 * np.tanh(3 * a - 1) + 4 * b * c

    problem = sampled(rng, f, rng.uniform(size=(500, 4)), rng.uniform(size=(3000, 4)), 0.3)
    problem.y[10:500:50], problem.X[7, 1] = -9999, 4000
    return problem._replace(sound=(problem.y > -9999) & (problem.X[:, 1] < 2))


def repair_costs(rng):
    return drawn(
        rng,
        lambda n: np.c_[rng.uniform(0, 15, n), rng.lognormal(0, 0.5, n), rng.uniform(size=n)],
        lambda age, size, idle: 200 * np.exp(0.12 * age) * size,
        lambda mean, X: mean * rng.gamma(2, 0.5, len(mean)),
        5000,
    )


def defects(rng):
    return drawn(
        rng,
        lambda n: rng.uniform(-1, 1, (n, 4)),
        lambda a, b, *idle: np.exp(0.3 + a - 1.2 * b * b),
        lambda mean, X: rng.poisson(mean).astype(float),
        400,
    )


PROBLEMS = [
    *(thermocouple, humidity_sensor, dilution_series, diode, central_composite, piston),
    *(cantilever, franke, ringing, logger_codes, repair_costs, defects),
]
