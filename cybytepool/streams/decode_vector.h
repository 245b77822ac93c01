/* Decoding vints of up to four bytes with byte shuffles: NEON, or SSSE3 where the CPU has it.
 *
 * Input is taken eight bytes at a time. Their high bits say which vints end there, and
 * choose a shuffle that gives each its own 32-bit lane. The stride is fixed, so no step
 * waits for the one before to learn where it begins.
 */

#include <stdint.h>
#include <string.h>

#ifndef CYBYTEPOOL_MACHINE
#error "cimport runtime.machine first: it says which compiler this is"
#endif

#if CBP_GNU && defined(__aarch64__) && PY_LITTLE_ENDIAN
#include <arm_neon.h>
#define VECTOR_TARGET
#define HAS_SHUFFLE 1
#define SHUFFLE(bytes, order) ((Lanes)vqtbl1q_u8((uint8x16_t)(bytes), (uint8x16_t)(order)))
#define JOIN(lanes, low, shift, high) (((lanes) & (low)) | ((lanes) >> (shift) & (high)))
typedef uint32x4_t Lanes;

#elif (CBP_GNU && defined(__x86_64__)) || (defined(CBP_MSVC_X64) && !defined(__clang__))
#include <tmmintrin.h>
#define SHUFFLE _mm_shuffle_epi8
#define KEEP(lanes, bits) _mm_and_si128(lanes, _mm_set1_epi32(bits))
#define JOIN(lanes, low, shift, high) \
    _mm_or_si128(KEEP(lanes, low), KEEP(_mm_srli_epi32(lanes, shift), high))
typedef __m128i Lanes;

#if CBP_GNU
#define VECTOR_TARGET __attribute__((target("ssse3")))
#define ASK_FEATURES(out) \
    __asm__("cpuid" : "=a"(out[0]), "=b"(out[1]), "=c"(out[2]), "=d"(out[3]) : "a"(1))
#else
#define VECTOR_TARGET
#define ASK_FEATURES(out) __cpuid(out, 1)
#endif
#define HAS_SHUFFLE has_ssse3
static int has_ssse3;
#endif

#ifndef SHUFFLE
#define HAS_SHUFFLE 0
#define prepare_vector_decoding() ((void)0)
#define decode_vectors(data, size, out, taken) ((void)(out), *(taken) = 0)
#else

/* By `carried`, the bytes of the first vint that lie before this step, and by `ends`,
 * which has a bit for each of the eight bytes that ends a vint. */
static struct {
    Lanes first_four[4][256]; /* counts from the first vint's first byte */
    Lanes last_four[256];     /* counts from the step's first byte */
    uint8_t count[4][256];    /* of vints; 0 if one is too long */
    uint8_t carries[256];     /* `carried` for the next step */
} steps;

static void prepare_step(int carried, int ends) {
    uint8_t order[8][4];
    int count = 0, size = carried, too_long = 0;
    memset(order, 0x80, sizeof order); /* both instructions read this index as a zero */
    for (int byte = 0; byte < 8; byte++) {
        too_long |= ++size > 4;
        if (ends >> byte & 1) {
            for (int i = 0; i < size && i < 4; i++)
                order[count][i] = (uint8_t)(byte + 1 - size + i + (count < 4 ? carried : 0));
            count++;
            size = 0;
        }
    }
    memcpy(&steps.first_four[carried][ends], order[0], 16);
    memcpy(&steps.last_four[ends], order[4], 16);
    steps.count[carried][ends] = (uint8_t)(too_long || size > 3 ? 0 : count);
    steps.carries[ends] = (uint8_t)size;
}

static void prepare_vector_decoding(void) {
#ifdef ASK_FEATURES
    int features[4];
    ASK_FEATURES(features);
    has_ssse3 = features[2] >> 9 & 1;
#endif
    for (int carried = 0; carried < 4; carried++)
        for (int ends = 0; ends < 256; ends++)
            prepare_step(carried, ends);
}

VECTOR_TARGET static inline void decode_four(const uint8_t *data, Lanes order, uint32_t *out) {
    Lanes lanes;
    memcpy(&lanes, data, 16);
    lanes = SHUFFLE(lanes, order);
    lanes = JOIN(lanes, 0x007F007F, 1, 0x3F803F80);
    lanes = JOIN(lanes, 0x00003FFF, 2, 0x0FFFC000);
    memcpy(out, &lanes, 16);
}

/* Decode vints from the front of `data` into `out`, which has room for `size` of them.
 * Stop near the end, or at a long one. Return their number, and set the bytes they took. */
VECTOR_TARGET static int64_t decode_vectors(
    const uint8_t *data, int64_t size, uint32_t *out, int64_t *taken
) {
    int64_t done = 0, count = 0, carried = 0;
    for (; done + 16 <= size; done += 8) {
        uint64_t word;
        memcpy(&word, data + done, 8);
        /* The product gathers the eight high bits in its top byte. */
        uint64_t ends = (~word & 0x8080808080808080) * 0x0002040810204081 >> 56;
        int64_t found = steps.count[carried][ends];
        if (!found)
            break;
        decode_four(data + done - carried, steps.first_four[carried][ends], out + count);
        decode_four(data + done, steps.last_four[ends], out + count + 4);
        count += found;
        carried = steps.carries[ends];
    }
    *taken = done - carried;
    return count;
}
#endif
