//! A quality score from a model's own confidence in its answer.

/// Fewer tokens say too little.
const FEWEST_TOKENS: usize = 5;
/// Providers write -9999 for "very unlikely", and one such token must not sink an answer.
const LOWEST_LOGPROB: f64 = -10.0;

/// From 0 to 1, and 0.5 when the typical token had a chance of one in four. `None` is unknown.
pub fn from_logprobs(logprobs: &[f32]) -> Option<f64> {
    let known = logprobs.iter().filter(|logprob| !logprob.is_nan());
    let (count, sum) = known.fold((0, 0.0), |(count, sum), logprob| {
        (count + 1, sum + f64::from(*logprob).clamp(LOWEST_LOGPROB, 0.0))
    });
    (count >= FEWEST_TOKENS).then(|| (sum / count as f64 / 2.0).exp())
}

#[cfg(test)]
mod tests {
    use super::from_logprobs;

    #[test]
    fn doubt_lowers_the_score_and_too_little_gives_none() {
        assert_eq!(from_logprobs(&[0.0; 5]), Some(1.0));
        assert!((from_logprobs(&[0.25_f32.ln(); 40]).unwrap() - 0.5).abs() < 1e-6);
        assert!(from_logprobs(&[&[-0.1; 39][..], &[-9999.0]].concat()).unwrap() > 0.8);
        assert_eq!(
            [from_logprobs(&[]), from_logprobs(&[-0.1; 4]), from_logprobs(&[f32::NAN; 9])],
            [None; 3]
        );
    }
}
