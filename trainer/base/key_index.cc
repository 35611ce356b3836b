#include "trainer/base/key_index.h"

#include <algorithm>
#include <limits>

#include "trainer/base/ahead.h"
#include "trainer/base/error.h"
#include "trainer/base/parallel.h"

namespace pt {
namespace {

constexpr Index kLeastKeysPerThread = 1024;

Index PartsFor(std::span<const Key> keys) { return ThreadsFor(std::ssize(keys), kLeastKeysPerThread); }

}  // namespace

void KeyIndex::Find(std::span<const Key> keys, std::int32_t* numbers) const {
  const Index parts = PartsFor(keys);
  ParallelForPinned(parts, [&](Index part) {
    Ahead(
        std::ssize(keys) * part / parts, std::ssize(keys) * (part + 1) / parts,
        [&](Index i) PT_INLINED { Prefetch(keys[i]); }, [&](Index i) { numbers[i] = Find(keys[i]); });
  });
}

void KeyIndex::Insert(std::span<const Key> keys, std::int32_t* numbers) {
  Reserve(size_ + std::ssize(keys));
  const auto insert = [&](const auto& wanted) {
    Ahead(
        0, std::ssize(keys),
        [&](Index i) PT_INLINED {
          if (wanted(i)) Prefetch(keys[i]);
        },
        [&](Index i) {
          if (wanted(i)) numbers[i] = InsertReserved(keys[i]);
        });
  };
  if (PartsFor(keys) == 1) return insert([](Index) { return true; });
  // The team waits for memory side by side, which leaves only the new keys.
  Find(keys, numbers);
  insert([&](Index i) { return numbers[i] == kAbsent; });
}

std::vector<Key> KeyIndex::Keys(Index first, Index count) const {
  std::vector<Key> keys(count);
  for (const Entry& entry : std::span(entries_.as<Entry>(), capacity_)) {
    const Index place = entry.number_plus_one - 1 - first;
    if (place >= 0 && place < count) keys[place] = entry.key;
  }
  return keys;
}

void KeyIndex::Rehash(Index count) {
  constexpr Index kMostKeys = std::numeric_limits<std::int32_t>::max();
  if (count > kMostKeys) throw UserError("a table holds at most {} ids in one process.", kMostKeys);
  // Small indexes grow fast and stay sparse, for speed; large ones stay 40% full and huge ones half, for memory.
  const Index capacity = count < (Index{1} << 20) ? 4 * count : count < (Index{1} << 23) ? count * 5 / 2 : 2 * count;
  Pages old = std::exchange(entries_, Pages(capacity * sizeof(Entry)));
  const std::span entries(old.as<Entry>(), std::exchange(capacity_, capacity));
  // The old pages are given up as the new ones fill, so that growing needs no second index's worth of memory.
  constexpr size_t kEntriesAtOnce = size_t{1} << 21;
  entries_.Populate(std::min<size_t>(capacity, kEntriesAtOnce) * sizeof(Entry));
  for (size_t first = 0; first < entries.size(); first += kEntriesAtOnce) {
    if (first > 0) old.Discard(first * sizeof(Entry));
    for (const Entry& entry : entries.subspan(first, std::min(kEntriesAtOnce, entries.size() - first))) {
      if (entry.number_plus_one != 0) Probe(entry.key) = entry;
    }
  }
}

}  // namespace pt
