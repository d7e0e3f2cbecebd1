// Atomic steps on a plain number, in no order with other memory. Apple's library lacks atomic_ref.
#pragma once

namespace faltung {

template <class Number>
class Relaxed {
 public:
  explicit Relaxed(Number& number) : number_(&number) {}

  Number load() const { return __atomic_load_n(number_, __ATOMIC_RELAXED); }
  void add(Number more) const { __atomic_fetch_add(number_, more, __ATOMIC_RELAXED); }

  void raise_to(Number least) const {
    Number seen = load();
    while (seen < least && !__atomic_compare_exchange_n(number_, &seen, least, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
  }

 private:
  Number* number_;
};

}  // namespace faltung
