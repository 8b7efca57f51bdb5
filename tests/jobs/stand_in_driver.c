/* Built as libcuda.so.1. Carpool goes by the name alone. */
int stand_in_driver_version = 1;
