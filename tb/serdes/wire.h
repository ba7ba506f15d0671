// The lanes from one end to the other, with everything that can go wrong on them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "fabric.h"

using Word = uint64_t;
using WordPair = unsigned __int128;

inline Word word_mask(int width) { return ~Word(0) >> (64 - width); }

// The word that a line brings when it is late by `lag` bits, fewer than a word has.
inline Word lagged(Word earlier, Word word, int width, int lag) {
    return Word((earlier | WordPair(word) << width) >> (width - lag)) & word_mask(width);
}

inline int64_t setting(const Numbers& settings, const std::string& name) {
    const auto found = settings.find(name);
    return found == settings.end() ? 0 : found->second.at(0);
}

// An event that hits one bit in `mean_gap`, at random; never, if that is 0.
class RandomEvent {
public:
    RandomEvent(int64_t mean_gap, Random& random) : mean_gap_(mean_gap) { draw(random); }

    // Whether it next hits a bit before `end`; if so, `place` is that bit.
    bool strikes(int64_t end, Random& random, int64_t& place) {
        if (next_ >= end) return false;
        place = next_;
        draw(random);
        return true;
    }

private:
    void draw(Random& random) {
        if (mean_gap_ == 0) next_ = std::numeric_limits<int64_t>::max();
        else next_ += 1 + int64_t(std::log1p(-random.unit()) / std::log1p(-1.0 / mean_gap_));
    }

    int64_t mean_gap_, next_ = -1;
};

// `Faults` in faults.py describes the settings.
class Lane {
public:
    Lane(const Numbers& settings, int width, bool faulty, uint64_t seed)
        : width_(width),
          delay_bits_(setting(settings, "wire_delay") * width + setting(settings, "offset_bits")),
          symbol_bits_(setting(settings, "symbol_bits")),
          skew_bits_(setting(settings, "skew_bits")),
          burst_bits_(setting(settings, "burst_bits")),
          random_(seed),
          errors_(faulty * setting(settings, "error_gap"), random_),
          bursts_(faulty * setting(settings, "burst_gap"), random_),
          slips_(faulty * setting(settings, "slip_gap"), random_),
          inverted_(setting(settings, "inverts") && random_.below(2)) {
        size_t words = 4;
        while (int64_t(words - 2) * width < delay_bits_ + skew_bits_) words *= 2;
        history_.resize(words);
        sent_ = words;
        draw_lag();
    }

    // Takes this cycle's word, and returns the one that arrives in this cycle.
    Word carry(Word word) {
        const size_t ring = history_.size() - 1;
        history_[sent_ & ring] = inverted_ ? ~word & word_mask(width_) : word;
        const uint64_t from = sent_++ - lag_words_;
        Word arriving = lagged(history_[(from - 1) & ring], history_[from & ring], width_, lag_bits_);

        const int64_t start = passed_, end = passed_ += width_;
        int64_t place;
        while (errors_.strikes(end, random_, place)) arriving ^= Word(1) << (place - start);
        while (bursts_.strikes(end, random_, place)) {
            burst_start_ = place;
            burst_end_ = place + 1 + random_.below(burst_bits_);
        }
        for (int64_t bit = std::max(start, burst_start_); bit < std::min(end, burst_end_); ++bit) {
            arriving ^= Word(random_.below(2)) << (bit - start);
        }
        while (slips_.strikes(end, random_, place)) draw_lag();
        return arriving;
    }

private:
    void draw_lag() {
        const int64_t lag = delay_bits_ + random_.below(skew_bits_ / symbol_bits_ + 1) * symbol_bits_;
        lag_words_ = lag / width_;
        lag_bits_ = lag % width_;
    }

    int width_;
    int64_t delay_bits_, symbol_bits_, skew_bits_, burst_bits_;
    Random random_;
    RandomEvent errors_, bursts_, slips_;
    bool inverted_;
    std::vector<Word> history_;
    uint64_t sent_ = 0;
    int64_t lag_words_ = 0, lag_bits_ = 0, passed_ = 0, burst_start_ = 0, burst_end_ = 0;
};
