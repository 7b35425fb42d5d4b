/// Lower case, without the letters that look like digits.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

/// `prefix` followed by `length` characters of five random bits each.
pub fn random_id(prefix: &str, length: usize) -> String {
    let mut random = vec![0; length];
    getrandom::fill(&mut random).expect("the system's random source is available");
    prefix
        .chars()
        .chain(random.iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])))
        .collect()
}
