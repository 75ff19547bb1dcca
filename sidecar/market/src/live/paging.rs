//! Following page tokens to the end, and no further.

use std::collections::HashSet;

use crate::live::Failure;

/// Twenty times what the largest region's price history needs.
const MAX_PAGES: usize = 2000;

/// The records of every page. `fetch` gives the page at a token, and the next token.
///
/// An empty page is not the end; an empty or absent token is. A token seen before would loop for
/// ever with pages unread, so it fails the whole fetch.
pub(crate) async fn all_pages<All: Default + Extend<T>, T, Page>(
    fetch: impl Fn(Option<String>) -> Page,
) -> Result<All, Failure>
where
    Page: Future<Output = Result<(Vec<T>, Option<String>), Failure>>,
{
    let (mut records, mut seen, mut token) = (All::default(), HashSet::new(), None);
    for _ in 0..MAX_PAGES {
        let (page, next) = fetch(token).await?;
        records.extend(page);
        let Some(next) = next.filter(|next| !next.is_empty()) else { return Ok(records) };
        if !seen.insert(next.clone()) {
            return Err(Failure::Unusable("a page was repeated".into()));
        }
        token = Some(next);
    }
    Err(Failure::Unusable(format!("it has over {MAX_PAGES} pages")))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each page is its records and the index of the next.
    async fn read(pages: &[(&[u8], &str)]) -> Result<Vec<u8>, Failure> {
        all_pages(|token| async move {
            let (records, next) = pages[token.map_or(0, |t| t.parse().unwrap())];
            Ok((records.to_vec(), Some(next.to_owned())))
        })
        .await
    }

    #[tokio::test]
    async fn reads_past_an_empty_page_and_stops_at_an_empty_token() {
        assert_eq!(read(&[(&[1], "1"), (&[], "2"), (&[2, 3], "")]).await, Ok(vec![1, 2, 3]));
    }

    #[tokio::test]
    async fn fails_on_pages_that_go_round() {
        let failure = read(&[(&[1], "1"), (&[2], "2"), (&[3], "1")]).await.unwrap_err();
        assert!(failure.to_string().contains("repeated"));
    }

    #[tokio::test]
    async fn gives_up_on_pages_that_never_end() {
        let endless = all_pages::<Vec<_>, _, _>(|token| async move {
            let next = token.map_or(0, |t| t.parse::<u32>().unwrap()) + 1;
            Ok((Vec::<u8>::new(), Some(next.to_string())))
        });
        assert!(endless.await.unwrap_err().to_string().contains("over 2000 pages"));
    }
}
