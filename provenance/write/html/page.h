/* page.html with its style and scripts, as page.cmake embeds it. */
#ifndef KBLAME_WRITE_HTML_PAGE_H
#define KBLAME_WRITE_HTML_PAGE_H

extern const unsigned char html_page[];

#endif
