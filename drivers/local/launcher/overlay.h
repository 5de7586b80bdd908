/* The root of a sandbox that has an image. */
#pragma once

#include <stdbool.h>

/*
 * Mounts at `target` the unpacked image with the sandbox's own changes over it, or dies. The
 * changes are kept below `files`. The image is not trusted, but whatever it holds, the result has
 * real folders at /dev and /proc. Only what the sandbox's user owns can be changed.
 */
void overlay_mount(int image, int files, const char *target);

/* Whether the image brings anything in its folder /`name`. If not, that is a real folder too. */
bool overlay_image_fills(int image, const char *name);
