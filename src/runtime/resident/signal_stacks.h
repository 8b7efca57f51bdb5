// An alternate signal stack for each thread, so that a sample needs no room on the stack that it interrupts,
// which may be a coroutine's of 4 KiB. Only the thread itself can install one, so threads start through here.
// A thread's timer runs only while it has such a stack: ours, or one of the program's that is large enough.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <ctime>

#include "common/non_movable.h"

#pragma GCC visibility push(default)
namespace carpool::runtime {

// Gives a stack to the calling thread, and to all that start from now on. Harmless when repeated.
void enable_signal_stacks();

using ThreadRoutine = void* (*)(void*);
using ThreadCreator = int (*)(pthread_t*, const pthread_attr_t*, ThreadRoutine, void*);

// As `create`, which it merely calls until the stacks are enabled.
int create_thread_with_signal_stack(ThreadCreator create, pthread_t* thread, const pthread_attr_t* attributes,
                                    ThreadRoutine routine, void* argument);

// Whether this is the address of the function that such a thread starts in.
bool is_thread_entry(std::uintptr_t function);

// Around the program's sigaltstack, which then sees and changes what it would without Carpool.
class SignalStackPause : NonMovable {
 public:
  SignalStackPause();
  ~SignalStackPause();
};

// Starts the timer. False if the thread has no usable stack. The timer is detached before it is deleted.
bool attach_timer(pid_t thread, timer_t timer, long period_nanoseconds);
void detach_timer(pid_t thread, timer_t timer);

}  // namespace carpool::runtime
#pragma GCC visibility pop
