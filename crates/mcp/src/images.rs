//! Takes images out of an observation, since base64 in text costs a model much and shows it nothing.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::ContentBlock;
use runward_protocol::{JobEntry, MimeBundle, Observation, ShellOutput};
use runward_workspace::image_problem;

/// The types that model providers take.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const IN_ITS_PLACE: &str = "(attached as an image)";

pub(crate) fn detach(observation: &mut Observation) -> Vec<ContentBlock> {
    let mut images = Vec::new();
    if let Observation::FileContent(file) = observation
        && let Some(image) = &mut file.image
    {
        let data = std::mem::replace(&mut image.data, IN_ITS_PLACE.into());
        images.push(ContentBlock::image(data, image.mime_type.clone()));
    }
    for job in jobs(observation) {
        images.extend(job.results.iter_mut().filter_map(take_image));
    }
    images
}

pub(crate) fn jobs(observation: &mut Observation) -> Vec<&mut ShellOutput> {
    match observation {
        Observation::ShellOutput(job) => vec![job],
        Observation::JobsObserved(observed) => observed
            .jobs
            .iter_mut()
            .filter_map(|entry| match entry {
                JobEntry::ShellOutput(job) => Some(&mut **job),
                JobEntry::Error(_) => None,
            })
            .collect(),
        _ => Vec::new(),
    }
}

/// A bundle says one thing in several forms, so one picture of it is enough.
fn take_image(bundle: &mut MimeBundle) -> Option<ContentBlock> {
    let forms = IMAGE_TYPES.map(|kind| Some((kind, bundle.shift_remove(kind)?)));
    let (kind, data) = forms.into_iter().flatten().next()?;
    let data: String = data.as_str()?.split_whitespace().collect();
    let problem = image_problem(&BASE64_STANDARD.decode(&data).unwrap_or_default(), kind);
    let shown = problem.as_ref().map_or(IN_ITS_PLACE.into(), |it| format!("(not shown: {it})"));
    bundle.insert(kind.into(), shown.into());
    problem.is_none().then(|| ContentBlock::image(data, kind))
}
