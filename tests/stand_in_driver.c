/* Enough of libcuda and libnvidia-ml for TensorFlow to list two GPUs. It can compute nothing. */
#include <stdio.h>
#include <stdlib.h>

enum { COMPUTE_CAPABILITY_MAJOR = 75, COMPUTE_CAPABILITY_MINOR = 76, NO_DEVICE = 100 };
static int count = -1;

/* Like the real one, it reads the variable only once. */
int cuInit(unsigned flags) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (count < 0) count = !visible ? 2 : *visible ? 1 : 0;
    return count ? 0 : NO_DEVICE;
}

int nvmlInit_v2(void) { return 0; }
int cuDriverGetVersion(int *version) { *version = 12090; return 0; }
int cuDeviceGetCount(int *found) { *found = count; return 0; }
int cuDeviceGet(int *device, int number) { *device = number; return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 1UL << 34; return 0; }

int cuDeviceGetName(char *name, int size, int device) {
    snprintf(name, size, "Stand-in %d", device);
    return 0;
}

int cuDeviceGetPCIBusId(char *id, int size, int device) {
    snprintf(id, size, "0000:%02x:00.0", 0xf0 + device);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    if (attribute == COMPUTE_CAPABILITY_MAJOR) *value = 8;
    else if (attribute == COMPUTE_CAPABILITY_MINOR) *value = 0;
    else *value = 1024;
    return 0;
}
