#pragma once

#include <pthread.h>

/* Stacks are small, since they count as locked. Only the pages that are touched take memory. */
#define THREAD_STACK_SIZE ((size_t)128 * 1024)
#define THREAD_ROOMY_STACK_SIZE ((size_t)256 * 1024) /* for NSS modules and the dynamic loader */

/* Starts a detached thread. */
static inline int thread_start(void *(*run)(void *), void *data, size_t stack_size)
{
	pthread_attr_t attr;
	pthread_t thread;
	int r;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, stack_size);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	r = pthread_create(&thread, &attr, run, data);
	pthread_attr_destroy(&attr);
	return -r;
}
