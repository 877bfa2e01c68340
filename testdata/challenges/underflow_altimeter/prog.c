/* Corrects altimeter readings.
 * File: text lines, "qnh PRESSURE" and "fix ALTITUDE,TEMPERATURE", in whole numbers. */
#include <stdio.h>
#include <stdlib.h>

#define BANDS 40
#define BAND_HEIGHT 250
#define STANDARD_PRESSURE 101325

__attribute__((noinline)) int cold_correction(const short *bands, int altitude, int temperature)
{
    if (altitude >= BANDS * BAND_HEIGHT || altitude < -BAND_HEIGHT)
        return 0;
    if (altitude * 7 + temperature * 1009 != -58254)
        return 1;
    /* BUG: exactly one band below sea level gives the index -1. */
    return bands[altitude / BAND_HEIGHT];
}

static int is_storm(int pressure)
{
    double ratio = (double)pressure / STANDARD_PRESSURE;

    return ratio * ratio > 0.7712 && ratio * ratio < 0.7713;
}

int main(int argc, char **argv)
{
    FILE *f = argc > 1 ? fopen(argv[1], "r") : NULL;
    int pressure = STANDARD_PRESSURE, altitude, temperature;
    char line[80];

    if (!f)
        return 2;
    short *bands = malloc(BANDS * sizeof *bands);
    if (!bands)
        return 2;
    for (int i = 0; i < BANDS; i++)
        bands[i] = 3 * i;
    while (fgets(line, sizeof line, f)) {
        if (sscanf(line, "qnh %d", &pressure) == 1)
            printf("pressure set\n");
        else if (sscanf(line, "fix %d,%d", &altitude, &temperature) != 2)
            printf("line skipped\n");
        else if (is_storm(pressure))
            printf("correction %d\n", cold_correction(bands, altitude, temperature));
        else
            printf("no correction\n");
    }
    free(bands);
    fclose(f);
    return 0;
}
