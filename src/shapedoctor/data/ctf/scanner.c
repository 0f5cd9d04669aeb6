/* The grammar of CNTK Text Format as the CNTK 2.7 reader applies it. No Python twin exists.
 *
 * scanner.py feeds the file in blocks that end between two tokens, and reads back events, a census
 * of each field, and totals. Where CNTK would stop, the scanner notes an event and carries on.
 * Every block is followed by a NUL, which ends any token, so the inner loops test no bound.
 * Memory is one allocation of fixed size.
 */
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "plain_run.h"

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif

typedef const unsigned char *Text;
typedef int64_t Int;

enum {
    MAX_FIELDS = 2048,
    MAX_NAME = 255,
    MAX_EVENTS = 1 << 16,
    MAX_PAIRS = 1 << 22,
    ID_SLOT_BITS = 21,
    NONE = -1,
};

/* scanner.py documents these, and repeats them and the three public layouts below. */
typedef enum {
    WIDTHS, SEQUENCE, TOO_LONG, TOO_SHORT, CUT_LONG, CUT_SHORT, WRONG_FORM, INDEX_RANGE,
    INDEX_TWICE, BAD_VALUE, FOREIGN, OVERFLOWS, GLUED, SIXTEEN_BIT, JUNK, NO_NAME, CUT, NO_NEWLINE,
    FIELD_TWICE, BLANK, COMMENT_ONLY, UNDECLARED_ONLY, SKIPPED, MISSING, MISSPELT, HOLE,
    ENDS_EARLY, UNFILLED, DROPPED, NOT_A_FRAME, ID_RETURNS, ID_IGNORED, ID_TOO_BIG,
} Kind;

typedef struct {
    Int kind, line, field, number, at;
} Event;

typedef struct {
    Int samples, dense, sparse, unreadable, eight_bit, sequences, short_sequences, lowest, highest;
    Int run_width, run_length, first_unreadable, is_extra;
    unsigned char name[MAX_NAME + 1];
} Census;

typedef struct {
    Int fields, events, rows, first_row, sequences, long_sequences, ids_unchecked, pairs_unchecked;
} Totals;

typedef struct {
    Census census;
    Int name_length, dim, last_line, last_sequence;
    bool is_sparse;
    struct {
        Int samples, rows, first_gap, open_gap, stray, stray_line;
    } here; /* in the current sequence */
} Field;

typedef struct {
    Totals totals;
    Event events[MAX_EVENTS];
    Field fields[MAX_FIELDS + 1]; /* the declared ones first; the last takes all that don't fit */
    Int declared, longest_name, mb, line, offset;
    bool frame_mode, mark_sequences;
    Text block, end;
    bool at_eof; /* whether `end` is the end of the file */
    enum { UNDECIDED, BY_LINE, BY_ID } mode;
    enum { ROW_START, BETWEEN, FIRST_VALUE, DENSE, SPARSE, SKIP } state;
    struct {
        Int field, start, count, above_byte;
        bool not_pixels, unsorted; /* a pixel is a whole number of up to 5 digits: 12 or 12.0 */
    } sample;
    struct {
        Int streams, stray, other;
        bool open, comment, damaged, has_id, same_id, only_id;
    } row;
    struct {
        Int line, rows;
        bool damaged, returns, skipped;
    } sequence;
    uint64_t id, highest_id, id_slots_used;
    bool has_id;
    struct {
        uint64_t key, seen; /* one bit for each of 64 neighbouring ids */
    } ids[1 << ID_SLOT_BITS];
    uint32_t indices[MAX_PAIRS];
} Scanner;

static bool is_digit(unsigned char c) { return (unsigned char)(c - '0') < 10; }
static bool is_sign(unsigned char c) { return c == '-' || c == '+'; }
static bool is_blank(unsigned char c) { return c == ' ' || c == '\t'; }
/* CNTK tests a signed char against 32, so every byte above 127 counts as a control byte. */
static bool is_control(unsigned char c) { return c < ' ' || c > 127; }
static bool is_gap(unsigned char c) { return c == ' ' || (is_control(c) && c != '\n'); }
static bool is_wide_digit(Text p) { return p[0] == 0xEF && p[1] == 0xBC && is_digit(p[2] - 0x60); }

static void emit_at(Scanner *s, Kind kind, Int line, Int field, Int number, Text at) {
    s->events[s->totals.events++] = (Event){kind, line, field, number, at - s->block};
}

static void emit(Scanner *s, Kind kind, Int line, Int field, Int number) {
    emit_at(s, kind, line, field, number, s->block);
}

/* CNTK never parses an undeclared field, so nothing in one is a fault. */
static void sample_fault(Scanner *s, Kind kind, Int number, Text at) {
    if (s->sample.field < s->declared) emit_at(s, kind, s->line, s->sample.field, number, at);
}

/* A fault that may hide a field, so that no stream should be called missing as well. */
static Text damage(Scanner *s, Kind kind, Text at) {
    emit_at(s, kind, s->line, NONE, 0, at);
    s->row.damaged = s->sequence.damaged = true;
    s->state = SKIP;
    return at;
}

/* ---- Numbers ---- */

static Text skip_digits(Text p) {
    while (is_digit(*p)) p++;
    return p;
}

/* Saturates at UINT64_MAX. */
static Text read_whole(Text p, uint64_t *value) {
    uint64_t sum = 0;
    for (; is_digit(*p); p++) {
        unsigned digit = *p - '0';
        bool fits = sum < UINT64_MAX / 10 || (sum == UINT64_MAX / 10 && digit < 5);
        sum = fits ? sum * 10 + digit : UINT64_MAX;
    }
    *value = sum;
    return p;
}

/* Builds the number in double precision, as CNTK does before its unchecked cast to float. */
static bool fits_float(Text p, double exponent) {
    double whole = 0, fraction = 0, scale = 1;
    for (; is_digit(*p); p++) whole = whole * 10 + (*p - '0');
    if (*p == '.')
        for (p++; is_digit(*p); p++, scale *= 10) fraction = fraction * 10 + (*p - '0');
    double rounds_to_infinity = (double)FLT_MAX + 0x1p103;
    return (whole + fraction / scale) * pow(10, exponent) < rounds_to_infinity;
}

/* Returns the byte after the number, or NULL if none starts here. */
static Text read_number(Scanner *s, Text start) {
    Text digits = start + is_sign(*start), point = skip_digits(digits), p = point;
    double exponent = 0;
    if (point == digits) return NULL;
    if (*p == '.') p = skip_digits(p + 1);
    if ((*p | 32) == 'e' && p[-1] != '.') {
        uint64_t size;
        Text first = p + 1 + is_sign(p[1]);
        if (!is_digit(*first)) return NULL;
        p = read_whole(first, &size);
        exponent = first[-1] == '-' ? -(double)size : (double)size;
    }
    bool is_safe = (double)(point - digits) + exponent <= 38 && p - digits < 300;
    if (!is_safe && !fits_float(digits, exponent)) sample_fault(s, OVERFLOWS, 0, start);
    return p;
}

/* ---- Samples ---- */

static void count_width(Scanner *s, Census *census, Int width) {
    if (width != census->run_width && census->run_length) {
        /* The length of the run travels in the place of a line. */
        emit(s, WIDTHS, census->run_length, s->sample.field, census->run_width);
        census->run_length = 0;
    }
    census->run_width = width;
    census->run_length++;
}

static void end_dense(Scanner *s, Field *field, Text p) {
    Int count = s->sample.count;
    bool is_cut = p == s->end;
    field->census.dense++;
    count_width(s, &field->census, count);
    if (field->is_sparse) sample_fault(s, WRONG_FORM, count, p);
    else if (count > field->dim) sample_fault(s, is_cut ? CUT_LONG : TOO_LONG, count, p);
    else if (is_wide_digit(p)) return; /* the cause of any shortness, and reported already */
    else if (count < field->dim) sample_fault(s, is_cut ? CUT_SHORT : TOO_SHORT, count, p);
    else if (s->sample.not_pixels) return;
    else if (!s->sample.above_byte) field->census.eight_bit++;
    else if (s->sample.above_byte * 8 >= count) sample_fault(s, SIXTEEN_BIT, 0, p);
}

static int compare_indices(const void *a, const void *b) {
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static void end_sparse(Scanner *s, Field *field, Text p) {
    Int kept = s->sample.count < MAX_PAIRS ? s->sample.count : MAX_PAIRS;
    field->census.sparse++;
    if (!field->is_sparse) sample_fault(s, WRONG_FORM, s->sample.count, p);
    if (!field->is_sparse || !s->sample.unsorted) return;
    s->totals.pairs_unchecked |= kept < s->sample.count;
    qsort(s->indices, kept, sizeof *s->indices, compare_indices);
    for (Int i = 1; i < kept; i++)
        if (s->indices[i] == s->indices[i - 1]) {
            sample_fault(s, INDEX_TWICE, s->indices[i], p);
            return;
        }
}

static Text bad_value(Scanner *s, Text p) {
    Census *census = &s->fields[s->sample.field].census;
    if (!census->unreadable++) census->first_unreadable = s->sample.start;
    sample_fault(s, BAD_VALUE, 0, p);
    if (s->sample.field < s->declared && (unsigned)((*p | 32) - 'a') < 26)
        s->row.damaged = s->sequence.damaged = true; /* perhaps a name without its pipe */
    s->state = SKIP;
    return p;
}

static bool ends_values(Text p) { return *p == '|' || is_control(*p); }

static Text end_sample(Scanner *s, Text p) {
    Field *field = &s->fields[s->sample.field];
    if (*p > 127) {
        /* A no-break space between values is one fault, not a short sample and then junk. */
        Text next = p;
        while (next < s->end && is_gap(*next)) next++;
        if (next < s->end && *next != '|' && *next != '\n') return bad_value(s, p);
        if (is_wide_digit(p)) sample_fault(s, FOREIGN, 0, p);
    }
    if (s->state == DENSE) end_dense(s, field, p);
    else if (s->state == SPARSE) end_sparse(s, field, p);
    else if (p == s->end) sample_fault(s, CUT, 0, p);
    else if (!field->is_sparse && !is_wide_digit(p)) sample_fault(s, TOO_SHORT, 0, p);
    s->state = s->sample.field < s->declared ? BETWEEN : SKIP;
    return p;
}

/* Takes plain decimals in bulk while they last; read_dense() judges whatever else comes. */
static Text read_plain_values(Scanner *s, Text p) {
    while (s->end - p > WINDOW_REACH) {
        Run run = plain_run(p);
        s->sample.count += run.values;
        s->sample.above_byte += run.above_byte;
        s->sample.not_pixels |= run.not_pixels;
        p += run.bytes;
        if (!run.may_go_on) break;
    }
    return p;
}

static void weigh_value(Scanner *s, Text p, Text next) {
    uint64_t value;
    Text rest = read_whole(p, &value);
    if (*rest == '.')
        for (rest++; *rest == '0';) rest++;
    s->sample.not_pixels |= rest != next || value > 99999;
    s->sample.above_byte += value > 255;
}

static Text read_dense(Scanner *s, Text p) {
    bool in_bulk = true;
    for (Int events = s->totals.events; events == s->totals.events; s->sample.count++) {
        Text before = p;
        if (in_bulk) p = read_plain_values(s, p);
        /* Where every value has an exponent, trying costs more than it gains. */
        in_bulk = p - before > 1 || s->sample.count % 16 == 0;
        while (is_blank(*p)) p++;
        if (p == s->end) break;
        if (ends_values(p)) return end_sample(s, p);
        Text next = read_number(s, p);
        if (!next || !(is_blank(*next) || ends_values(next) || is_sign(*next)))
            return bad_value(s, p);
        if (is_sign(*next)) sample_fault(s, GLUED, 0, p);
        if (!s->sample.not_pixels) weigh_value(s, p, next);
        p = next;
    }
    return p;
}

static Text read_pair(Scanner *s, Text p) {
    Field *field = &s->fields[s->sample.field];
    uint64_t whole;
    while (is_blank(*p)) p++;
    if (p == s->end) return p;
    if (ends_values(p)) return end_sample(s, p);
    Text colon = read_whole(p, &whole);
    Text next = colon > p && *colon == ':' ? read_number(s, colon + 1) : NULL;
    if (!next || !(is_blank(*next) || ends_values(next))) return bad_value(s, p);
    Int index = whole > INT64_MAX ? INT64_MAX : (Int)whole, count = s->sample.count++;
    if (index > field->census.highest) field->census.highest = index;
    if (index < field->census.lowest) field->census.lowest = index;
    if (field->is_sparse && index >= field->dim) sample_fault(s, INDEX_RANGE, index, p);
    Int slot = count < MAX_PAIRS ? count : MAX_PAIRS;
    if (slot && (uint32_t)index <= s->indices[slot - 1]) s->sample.unsorted = true;
    s->indices[slot - (slot == MAX_PAIRS)] = (uint32_t)index;
    return next;
}

/* Values are read as they look, not as they were declared, so that the census is of the file. */
static Text read_first_value(Scanner *s, Text p) {
    while (is_blank(*p)) p++;
    if (p == s->end) return p;
    if (ends_values(p)) return end_sample(s, p);
    s->state = *skip_digits(p) == ':' ? SPARSE : DENSE;
    return p;
}

/* ---- Fields ---- */

static Int add_field(Scanner *s, const void *name, Int length) {
    if (s->totals.fields == MAX_FIELDS || length > MAX_NAME) return MAX_FIELDS;
    Field *field = &s->fields[s->totals.fields];
    memcpy(field->census.name, name, length);
    field->name_length = length;
    field->census.lowest = INT64_MAX;
    return s->totals.fields++;
}

/* Names are too short to repay a call to memcmp. */
static bool is_named(const Field *field, Text name, Int length) {
    if (field->name_length != length) return false;
    for (Int i = 0; i < length; i++)
        if (field->census.name[i] != name[i]) return false;
    return true;
}

static Int find_field(Scanner *s, Text name, Int length) {
    /* Rows mostly keep one order, so the search starts after the last field seen. */
    for (Int tried = 0, i = s->sample.field; tried < s->totals.fields; tried++) {
        if (++i >= s->totals.fields) i = 0;
        if (is_named(&s->fields[i], name, length)) return i;
    }
    return add_field(s, name, length);
}

static Text read_name(Scanner *s, Text pipe) {
    Text name = pipe + 1, p = name;
    if (*name == '#') {
        s->row.comment = true;
        s->state = SKIP;
        return name;
    }
    while (*p != ' ' && !ends_values(p)) p++;
    /* CNTK gives up on a name once it is longer than any declared one, and misses the cut. */
    if (p == s->end && s->at_eof && p - name <= s->longest_name) return damage(s, CUT, p);
    if (p == name) return damage(s, NO_NAME, p);
    Int index = find_field(s, name, p - name);
    Field *field = &s->fields[index];
    if (index >= s->declared) {
        s->row.other = index;
        if (!field->census.is_extra) s->row.stray = index;
    } else if (field->last_line == s->line) emit_at(s, FIELD_TWICE, s->line, index, 0, pipe);
    else s->row.streams++;
    field->census.samples++;
    field->census.sequences += field->last_sequence != s->sequence.line;
    field->last_sequence = s->sequence.line;
    field->last_line = s->line;
    field->here.samples++;
    memset(&s->sample, 0, sizeof s->sample);
    s->sample.field = index;
    s->sample.start = s->offset + (p - s->block);
    s->state = FIRST_VALUE;
    return p;
}

/* ---- Sequences ---- */

static bool was_seen(Scanner *s, uint64_t id) {
    const uint64_t slots = 1 << ID_SLOT_BITS, key = id >> 6, bit = (uint64_t)1 << (id & 63);
    uint64_t slot = key * 0x9E3779B97F4A7C15u >> (64 - ID_SLOT_BITS);
    bool is_highest = id > s->highest_id;
    if (is_highest) s->highest_id = id;
    while (s->ids[slot].seen && s->ids[slot].key != key) slot = (slot + 1) % slots;
    if (!s->ids[slot].seen) {
        if (s->id_slots_used == slots / 4 * 3) {
            s->totals.ids_unchecked |= !is_highest;
            return false;
        }
        s->id_slots_used++;
    }
    bool seen = s->ids[slot].seen & bit;
    s->ids[slot].key = key;
    s->ids[slot].seen |= bit;
    return seen;
}

static void judge_streams(Scanner *s) {
    Int rows = s->sequence.rows, longest = 0;
    for (Int i = 0; i < s->declared; i++) {
        Field *field = &s->fields[i];
        if (field->here.samples > s->fields[longest].here.samples) longest = i;
        if (!field->here.samples) emit(s, MISSING, s->sequence.line, i, field->here.stray);
        else if (field->here.stray_line)
            emit(s, MISSPELT, field->here.stray_line, i, field->here.stray);
        if (field->here.rows == rows || !field->here.samples) continue;
        field->census.short_sequences++;
        if (field->here.rows * 2 >= rows) emit(s, ENDS_EARLY, field->here.first_gap, i, 0);
    }
    Field *field = &s->fields[longest];
    if (s->mb == NONE && field->here.samples < rows)
        emit(s, UNFILLED, field->here.first_gap, longest, rows);
    if (s->frame_mode && field->here.rows > 1)
        emit(s, NOT_A_FRAME, s->sequence.line + 1, NONE, field->here.rows);
    if (s->sequence.returns) emit(s, ID_RETURNS, s->sequence.line, NONE, (Int)s->id);
}

static void end_sequence(Scanner *s) {
    if (!s->sequence.line) return;
    s->totals.sequences++;
    s->totals.long_sequences += s->sequence.rows > 1;
    if (s->mb != NONE && !s->fields[s->mb].here.samples) {
        Kind kind = s->sequence.skipped ? SKIPPED : DROPPED;
        emit(s, kind, s->sequence.line, s->mb, s->fields[s->mb].here.stray);
    } else if (s->sequence.rows && !s->sequence.damaged) judge_streams(s);
}

static void start_sequence(Scanner *s) {
    end_sequence(s);
    memset(&s->sequence, 0, sizeof s->sequence);
    s->sequence.line = s->line;
    for (Int i = 0; i < s->declared; i++) {
        memset(&s->fields[i].here, 0, sizeof s->fields[i].here);
        s->fields[i].here.stray = NONE;
    }
    if (s->mark_sequences) emit(s, SEQUENCE, s->line, NONE, 0);
}

/* ---- Rows ---- */

/* Skips the BOM, even a partial one, and the white space that may precede the first row. */
static Text skip_preamble(Scanner *s, Text p) {
    if (s->offset == 0 && p == s->block)
        for (Text bom = (Text) "\xEF\xBB\xBF"; *bom && *p == *bom; bom++) p++;
    for (; *p == ' ' || (*p >= '\t' && *p <= '\r'); p++) s->line += *p == '\n';
    return p;
}

static Text start_row(Scanner *s, Text p) {
    if (s->mode == UNDECIDED) {
        if ((p = skip_preamble(s, p)) == s->end) return p;
        s->mode = *p == '|' ? BY_LINE : is_digit(*p) ? BY_ID : UNDECIDED;
    }
    uint64_t id;
    Text next = read_whole(p, &id);
    memset(&s->row, 0, sizeof s->row);
    s->row.open = true;
    s->row.stray = s->row.other = NONE;
    s->row.only_id = next == s->end && s->at_eof; /* which CNTK does not count as a row */
    s->row.has_id = next > p && !s->row.only_id;
    s->row.same_id = s->row.has_id && s->has_id && id == s->id;
    if (s->mode != BY_ID || !s->sequence.line || (s->row.has_id && !s->row.same_id)) {
        start_sequence(s);
        s->sequence.returns = s->mode == BY_ID && was_seen(s, id);
    }
    if (s->row.has_id) s->id = id, s->has_id = true;
    if (!s->totals.rows++) s->totals.first_row = s->line;
    s->state = BETWEEN;
    if (s->mode == UNDECIDED) return damage(s, JUNK, p);
    if (s->mode == BY_ID && id == UINT64_MAX) damage(s, ID_TOO_BIG, p);
    return next;
}

static void track_gaps(Scanner *s, Int index) {
    Field *field = &s->fields[index];
    if (field->last_line == s->line) {
        if (field->here.open_gap && field->here.rows) emit(s, HOLE, field->here.open_gap, index, 0);
        field->here.open_gap = 0;
        field->here.rows++;
        return;
    }
    if (!field->here.first_gap) field->here.first_gap = s->line;
    if (!field->here.open_gap) field->here.open_gap = s->line;
    if (s->row.stray == NONE) return;
    if (field->here.rows) emit(s, MISSPELT, s->line, index, s->row.stray);
    else if (!field->here.stray_line) /* held back: the whole sequence may lack the stream */
        field->here.stray_line = s->line, field->here.stray = s->row.stray;
}

static void judge_empty_row(Scanner *s, bool has_newline) {
    bool is_bare = s->row.other == NONE;
    if (s->mb != NONE && s->mode == BY_LINE) s->sequence.skipped = is_bare;
    else if (!has_newline && s->totals.rows > 1 && s->mode == BY_ID &&
             (s->row.only_id || s->mb != NONE)) return;
    else if (!is_bare) emit(s, UNDECLARED_ONLY, s->line, NONE, s->row.other);
    else emit(s, s->row.comment ? COMMENT_ONLY : BLANK, s->line, NONE, 0);
}

static void end_row(Scanner *s, bool has_newline) {
    if (s->row.streams) {
        s->sequence.rows++;
        for (Int i = 0; i < s->declared && !s->row.damaged; i++) track_gaps(s, i);
        if (s->mode == BY_LINE && s->row.has_id && !s->row.damaged)
            emit(s, ID_IGNORED, s->line, NONE, s->row.same_id);
    } else if (!s->row.damaged && s->declared) judge_empty_row(s, has_newline);
    /* A field that stands beside every declared one is no misspelling of any of them. */
    if (s->row.stray != NONE && s->row.streams == s->declared)
        for (Int i = s->declared; i < s->totals.fields; i++)
            s->fields[i].census.is_extra |= s->fields[i].last_line == s->line;
    if (!has_newline) emit(s, NO_NEWLINE, s->line, NONE, 0);
    s->row.open = false;
    s->line++;
    s->state = ROW_START;
}

static Text read_between(Scanner *s, Text p) {
    while (p < s->end && is_gap(*p)) p++;
    if (p == s->end) return p;
    if (*p == '|') return read_name(s, p);
    if (*p != '\n') return damage(s, JUNK, p);
    end_row(s, true);
    return p + 1;
}

static Text skip_field(Scanner *s, Text p) {
    while (p < s->end && *p != '|' && *p != '\n') p++;
    if (p < s->end) s->state = BETWEEN;
    return p;
}

/* In the order in which states follow each other, which is faster to predict than a switch. */
static Text step(Scanner *s, Text p) {
    if (s->state == ROW_START) p = start_row(s, p);
    if (s->state == BETWEEN) p = read_between(s, p);
    if (s->state == FIRST_VALUE) p = read_first_value(s, p);
    if (s->state == DENSE) p = read_dense(s, p);
    if (s->state == SPARSE) p = read_pair(s, p);
    if (s->state == SKIP) p = skip_field(s, p);
    return p;
}

static void end_file(Scanner *s) {
    if (s->state == FIRST_VALUE || s->state == DENSE || s->state == SPARSE) end_sample(s, s->end);
    if (s->row.open) end_row(s, false);
    end_sequence(s);
}

/* ---- What scanner.py calls ---- */

EXPORT Scanner *ctf_open(bool frame_mode, bool mark_sequences) {
    Scanner *s = calloc(1, sizeof *s);
    if (!s) return NULL;
    s->frame_mode = frame_mode;
    s->mark_sequences = mark_sequences;
    s->mb = NONE;
    s->line = 1;
    return s;
}

/* Call before the first block. Returns false if the stream does not fit. */
EXPORT bool ctf_declare(Scanner *s, const char *name, Int dim, bool is_sparse, bool is_mb) {
    Int length = (Int)strlen(name), index = add_field(s, name, length);
    if (index == MAX_FIELDS) return false;
    s->fields[index].dim = dim;
    s->fields[index].is_sparse = is_sparse;
    if (is_mb) s->mb = index;
    if (length > s->longest_name) s->longest_name = length;
    s->declared++;
    return true;
}

/* Scans block[start:size] until it ends or the events need reading; returns where to go on, or
 * NONE once the block is done. block[size] must be NUL. */
EXPORT Int ctf_scan(Scanner *s, Text block, Int start, Int size, bool is_last) {
    const Int room = MAX_EVENTS - 16 * MAX_FIELDS; /* more than any step and the end can emit */
    Text p = block + start;
    s->block = block;
    s->end = block + size;
    s->at_eof = is_last;
    s->totals.events = 0;
    while (p < s->end && s->totals.events < room) p = step(s, p);
    if (p < s->end) return p - block;
    if (is_last) end_file(s);
    s->offset += size;
    return NONE;
}

EXPORT const Totals *ctf_totals(const Scanner *s) { return &s->totals; }
EXPORT const Event *ctf_events(const Scanner *s) { return s->events; }
EXPORT const Census *ctf_census(const Scanner *s, Int field) { return &s->fields[field].census; }
EXPORT void ctf_close(Scanner *s) { free(s); }
