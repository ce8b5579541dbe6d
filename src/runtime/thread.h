#pragma once

#include <pthread.h>

/*
 * Starts a detached thread with a small stack, since stacks are locked. Only the pages that it
 * touches take memory; the rest is room for NSS modules and the dynamic loader.
 */
static inline int thread_start(void *(*run)(void *), void *data)
{
	pthread_attr_t attr;
	pthread_t thread;
	int r;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, (size_t)256 * 1024);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	r = pthread_create(&thread, &attr, run, data);
	pthread_attr_destroy(&attr);
	return -r;
}
