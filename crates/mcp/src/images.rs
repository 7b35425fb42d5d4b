//! Takes images out of an observation, since base64 in text costs a model much and shows it nothing.

use rmcp::model::ContentBlock;
use runward_protocol::limits::MCP_OUTPUT_BYTES;
use runward_protocol::{JobEntry, MimeBundle, Observation, ShellOutput};
use serde_json::Value;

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
        let mut room = MCP_OUTPUT_BYTES as usize;
        for bundle in &mut job.results {
            *bundle = reduce(bundle, &mut room, &mut images);
        }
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

/// A bundle says one thing in several forms. A model needs one text and one picture at most.
fn reduce(bundle: &MimeBundle, room: &mut usize, images: &mut Vec<ContentBlock>) -> MimeBundle {
    let mut kept = MimeBundle::new();
    if let Some((kind, mut text)) = best_text(bundle) {
        let left_out = text.split_off(text.floor_char_boundary(*room)).len();
        *room -= text.len();
        if left_out > 0 {
            text += &format!("\n[{left_out} bytes left out; print the value to get them all]");
        }
        kept.insert(kind.into(), text.into());
    }
    let image = IMAGE_TYPES.into_iter().find_map(|kind| Some((kind, bundle.get(kind)?.as_str()?)));
    if let Some((kind, data)) = image {
        images.push(ContentBlock::image(data.split_whitespace().collect::<String>(), kind));
        kept.insert(kind.into(), IN_ITS_PLACE.into());
    }
    kept
}

fn best_text(bundle: &MimeBundle) -> Option<(&'static str, String)> {
    let form = |kind| {
        let text = match bundle.get(kind)? {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        Some((kind, text))
    };
    // The plain form of a display object only names its class.
    form("text/plain").filter(|(_, text)| !text.starts_with("<IPython.")).or_else(|| {
        ["text/markdown", "application/json", "text/latex", "text/html", "text/plain"]
            .into_iter()
            .find_map(form)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::result::tool_result;

    #[test]
    fn a_plot_is_one_image_block_and_a_table_one_bounded_text() {
        let cell = json!({
            "type": "shell_output", "job_id": "job_abc", "execution_state": "completed", "retry_safe": false,
            "exit_code": 0, "stdout": "", "stderr": "", "stdout_bytes": 0, "stderr_bytes": 0, "truncated": false,
            "duration_ms": 3, "sandbox": "full", "observation_token": "abcc0.0",
            "results": [
                {"text/plain": "<Figure>", "image/png": "QUJD\nREVG\n"},
                {"text/plain": "é".repeat(100_000), "text/html": "<table>"},
            ],
        });
        let result = json!(tool_result(serde_json::from_value(cell).unwrap()));
        let image = json!({"type": "image", "data": "QUJDREVG", "mimeType": "image/png"});
        assert_eq!(result["content"][1], image);
        assert!(result["content"][0]["text"].as_str().unwrap().contains("[result]\n<Figure>\n"));
        let all = result.to_string();
        assert_eq!((all.matches("QUJD").count(), all.matches("bytes left out").count()), (1, 2));
        assert!(all.len() < 40_000 && !all.contains("<table>"));
    }
}
