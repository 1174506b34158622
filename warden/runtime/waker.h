/* waker - how work that ends later tells whoever began it, so that no thread has to wait. */
#pragma once

struct waker {
    void (*wake)(
        void *context); /* once, from any thread, maybe before the beginning has returned */
    void *context;
};
