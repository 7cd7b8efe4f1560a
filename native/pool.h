// Worker threads that outlive the copies. Safe to use from many threads, and after fork.
#pragma once

#include <functional>

namespace shapewise {

// Calls work(0) on this thread, and work(1) to work(threads - 1) on whichever workers get there
// before it ends. There may be none: the pool serves one caller at a time, and a thread can fail to
// start. So work(0) must be able to do everything. `work` must not throw.
void share_work(int threads, const std::function<void(int)>& work);

}  // namespace shapewise
