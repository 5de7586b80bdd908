/* The names in the cache's folder, which cache.h describes. */
#pragma once

#define IMAGES_NAMES "names.json"
#define IMAGES_HOLDS "holds"
#define IMAGES_UNPACKED "unpacked"
#define IMAGES_SCRATCH "scratch"
#define IMAGES_STAGED "staged"

/* In an unpacked image's folder. */
#define IMAGES_ROOT "root"
#define IMAGES_PACKED "root.ext4"
#define IMAGES_DESCRIPTION "image.json"
